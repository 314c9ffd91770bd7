"""Unpacks other systems' packages into a folder of our own. Nothing is installed, and root is not needed."""

import configparser
import functools
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]
ROOT = Path(os.environ.get("PIXELOPS_DRIVERS") or PROJECT / "build/drivers").absolute()
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class UnavailableError(Exception):
    """This machine cannot bring up the driver."""


def call(*command, **options):
    subprocess.run([*map(str, command)], check=True, **options)


def made_once(name, recipe, make):
    """The folder that `make` has filled. It is made again if that was cut short, or if the `recipe` has changed."""
    folder = ROOT / name
    stamp = folder / f".made-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Setting up {folder}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        stamp.touch()
    return folder


@functools.cache
def mirror():
    """The one that this machine's apt uses."""
    if platform.machine() == "x86_64" and shutil.which("apt-get") and KEYRING.exists():
        listed = subprocess.run(["apt-get", "update", "--print-uris"], capture_output=True, text=True).stdout
        if found := re.search(r"'(\S+)/dists/(bookworm|trixie)/InRelease'", listed):
            return found[1]
    raise UnavailableError("it needs Debian 12 or 13 on x86-64")


def debian(name, suite, architecture, *packages, alone=False):
    """A folder with these packages and, unless they are wanted `alone`, all that they depend on."""
    source = f"deb [arch={architecture} signed-by={KEYRING}] {mirror()} {suite} main\n"

    def unpack(folder):
        state = folder / "apt"
        for part in "lists/partial", "cache/archives/partial", "empty":
            (state / part).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(source)
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
            "Dir::Cache": state / "cache",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Acquire::Retries": 3,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        fetch = ["download"] if alone else ["install", "--download-only", "--no-install-recommends"]
        call(*apt, "update")
        call(*apt, *fetch, *packages, cwd=state)
        for merged in "lib", "lib64", "bin":
            (folder / "usr" / merged).mkdir(parents=True)
            (folder / merged).symlink_to(f"usr/{merged}")
        for package in state.rglob("*.deb"):
            files = subprocess.run(["dpkg-deb", "--fsys-tarfile", package], capture_output=True, check=True).stdout
            call("tar", "-x", "--keep-directory-symlink", "-C", folder, input=files)
        shutil.rmtree(state)

    return made_once(name, (suite, architecture, packages), unpack)


def wheels(name, python, platforms, *more, without=""):
    """A folder with pixelops's requirements for another platform's Python, and a fresh copy of pixelops."""
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    lines = (line.partition("#")[0].strip() for line in setup["options"]["install_requires"].splitlines())
    wanted = [line for line in lines if line and not (without and line.startswith(without))] + list(more)
    target = ["--python-version", python, *(f"--platform={one}" for one in platforms), "--only-binary", ":all:"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts", *target, *wanted]
    site = made_once(name, pip[1:], lambda folder: call(*pip, "--target", folder))
    shutil.rmtree(site / "pixelops", ignore_errors=True)
    for source, copy in ("pixelops", "pixelops"), ("glsl", "pixelops/glsl"):
        shutil.copytree(PROJECT / source, site / copy, ignore=shutil.ignore_patterns("__pycache__"))
    return site

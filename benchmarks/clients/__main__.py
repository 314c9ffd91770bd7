"""Runs each client on onnxruntime and under `pixelops exec`, compares their answers, and times the whole processes.

`make clients` sets it up: this Python has the clients but no onnxruntime, which lies in a folder of its own.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.tables import Row, markdown
from pixelops.filters.recipes.catalogue import find_model
from pixelops.gpu.ops import GPUPixelOps

PROGRAMS = Path(__file__).with_name("programs.py")
MINILM, VOICE = "Xenova/all-MiniLM-L6-v2", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MINILM_FILES = "config.json tokenizer.json tokenizer_config.json special_tokens_map.json onnx/model.onnx"
HUB_FILES = {
    **{f"minilm/{Path(name).name}": (MINILM, name) for name in MINILM_FILES.split()},
    **{f"voice.onnx{ending}": ("rhasspy/piper-voices", VOICE + ending) for ending in ("", ".json")},
}
QUIET = dict.fromkeys(["HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"], "1")


class Client(NamedTuple):
    distribution: str
    batch: str
    tolerance: float = 1e-4  # of an answer's largest value


CLIENTS = {
    "rembg": Client("rembg", "8 photos", 1.5 / 255),  # its answers are bytes
    "fastembed": Client("fastembed", "64 texts in batches, 6 queries"),
    "nudenet": Client("nudenet", "8 photos, singly and in batches"),
    "rapidocr": Client("rapidocr", "4 pages"),
    "silero_vad": Client("silero-vad", "6 recordings"),
    "piper": Client("piper-tts", "6 sentences", 1e-3),
    "optimum": Client("optimum-onnx", "32 texts"),
}


class Launch(NamedTuple):
    """One process, from the start of Python to its end."""

    seconds: float
    cpu_seconds: float  # of all its threads; 0 on Windows
    answers: list[np.ndarray]

    def __str__(self) -> str:
        return f"{self.seconds:.1f} ({self.cpu_seconds:.1f})"


def fetch_models(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    (folder / "minilm").mkdir(parents=True, exist_ok=True)
    for name, source in HUB_FILES.items():
        if not (folder / name).exists():
            shutil.copyfile(hf_hub_download(*source), folder / name)


def run(name: str, folder: Path, start: list[str], **settings: str) -> Launch:
    environment = os.environ | QUIET | {"U2NET_HOME": str(folder), "PIXELOPS_DEVICE": "gpu"} | settings
    began, before = time.perf_counter(), os.times()
    command = [sys.executable, *start, PROGRAMS, name, folder, folder / "answers.npz"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    took, after = time.perf_counter() - began, os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {' '.join(done.stderr.split())[-200:]}")
    with np.load(folder / "answers.npz") as answers:
        return Launch(took, busy, list(answers.values()))


def error(own: np.ndarray, expected: np.ndarray) -> float:
    if own.shape != expected.shape or expected.dtype.kind == "U":
        return 0.0 if np.array_equal(own, expected) else np.inf
    return float(np.abs(own.astype(float) - expected).max(initial=0) / (np.abs(expected).max(initial=0) or 1))


def measure(name: str, folder: Path, onnxruntime: str) -> Row:
    client = CLIENTS[name]
    if name == "rembg" and not (folder / "u2netp.onnx").exists():
        shutil.copyfile(find_model("remove-background"), folder / "u2netp.onnx")
    if name == "silero_vad" and not any(folder.glob("speech*.wav")):
        run("speak", folder, [], PYTHONPATH=onnxruntime)
    run(name, folder, [], PYTHONPATH=onnxruntime)  # reads the client from the disk, and compiles its Python
    theirs = run(name, folder, [], PYTHONPATH=onnxruntime)
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(["PIXELOPS_CACHE", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"], cache)
        first, later = (run(name, folder, ["-m", "pixelops", "exec"], **caches) for _ in range(2))
    pairs = [pair for own in (first, later) for pair in zip(own.answers, theirs.answers, strict=True)]
    worst = float(np.max([error(*pair) for pair in pairs]))
    times = {"onnxruntime": str(theirs), "first launch": str(first), "second launch": str(later)}
    return {"batch": client.batch, **times, "error": worst, "agrees": worst <= client.tolerance}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clients", description=__doc__)
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=f"of {', '.join(CLIENTS)} (default: all)")
    parser.add_argument("--onnxruntime", required=True, help="the folder that it is installed in")
    parser.add_argument("--models", type=Path, default=Path("build/clients/models"), help="where models are kept")
    args = parser.parse_args()
    if unknown := set(args.clients) - set(CLIENTS):
        parser.error(f"there is no client {min(unknown)!r}")
    if importlib.util.find_spec("onnxruntime"):
        parser.error("this Python has onnxruntime, which a client might use unnoticed")
    fetch_models(args.models)
    with GPUPixelOps() as ops:
        print(
            f"{ops.renderer}, {os.cpu_count()} cores. Times are in seconds, with CPU seconds in brackets.\n", flush=True
        )
    rows = []
    for name in args.clients or CLIENTS:
        rows.append({"client": f"{CLIENTS[name].distribution} {version(CLIENTS[name].distribution)}"})
        try:
            rows[-1] |= measure(name, args.models.resolve(), args.onnxruntime)
        except Exception as failure:  # the other rows are still worth having
            rows[-1] |= {"agrees": False, "failed": str(failure)}
        print(rows[-1], file=sys.stderr)
    print(markdown(rows))
    return int(not all(row["agrees"] for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())

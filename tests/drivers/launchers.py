"""How to start a Python that has pixelops on each driver."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.drivers.packages import ROOT, UnavailableError, call, debian, made_once, wheels

HERE = Path(__file__).parent
MESA = "mesa-drm-shim", "libegl1", "libgl1", "libgl1-mesa-dri"
SYSTEM_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# Every shader is really compiled, on the calling thread. Adreno's compiler tells its statistics only if asked.
COLD = {"MESA_SHADER_CACHE_DISABLE": "true", "PIXELOPS_CACHE": "off", "GALLIUM_THREAD": 0, "FD_MESA_DEBUG": "shaderdb"}


class Python(NamedTuple):
    command: list
    environment: dict
    emulated: bool = False  # under qemu, which is about seven times as slow

    def run(self, *arguments, folder, timeout):
        """Raises TimeoutExpired or CalledProcessError, or gives what it printed."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("PIXELOPS_", "OPENBLAS_"))
        }
        settings = {name: str(value) for name, value in (COLD | self.environment).items()}
        command = ["timeout", "--kill-after=5", timeout, *self.command, *arguments]  # it ends the whole process group
        environment = inherited | {"OPENBLAS_NUM_THREADS": "1"} | settings
        options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "errors": "replace"}
        return subprocess.run([*map(str, command)], capture_output=True, check=True, **options).stdout


def _mesa():
    return debian("mesa", "trixie", "amd64", *MESA, "mesa-vulkan-drivers", "libdrm-dev")


def mesa(preload="", **environment):
    """Debian 13's Mesa 25, with the C library that it needs, under this Python."""
    root = _mesa()
    libraries = root / "usr/lib/x86_64-linux-gnu"
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", f"{libraries}:{SYSTEM_LIBRARIES}"]
    environment["__EGL_VENDOR_LIBRARY_DIRS"] = root / "usr/share/glvnd/egl_vendor.d"
    return Python([*loader, *["--preload", preload] * bool(preload), sys.executable], environment)


def zink():
    (lavapipe,) = (_mesa() / "usr/share/vulkan/icd.d").glob("lvp*")
    software = {"LIBGL_ALWAYS_SOFTWARE": 1, "VK_DRIVER_FILES": lavapipe, "GALLIUM_THREAD": 1}
    return mesa(GALLIUM_DRIVER="zink", MESA_LOADER_DRIVER_OVERRIDE="zink", **software)


def intel(device, generation):
    """Debian has no stand-in for Intel's kernel driver, so we bring one."""
    source, headers = HERE / "i915_mock.c", _mesa() / "usr/include"
    build = ["gcc", "-O1", "-shared", "-fPIC", source, "-idirafter", headers, f"-I{headers}/libdrm", "-o", "i915.so"]
    folder = made_once("i915", source.read_bytes(), lambda folder: call(*build, cwd=folder))
    return mesa(folder / "i915.so", MOCK_PCI_ID=device, MOCK_GEN=generation)


@functools.cache
def _arm_site():
    platforms = "manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64"
    return wheels("arm-wheels", "3.13", platforms, without="moderngl")  # it has none for Arm Linux, so Debian's serves


def _arm_root():
    return debian("arm", "trixie", "arm64", *MESA, "python3", "python3-moderngl")


def arm(preload, **environment):
    """Debian builds the drivers of Arm boards only for Arm."""
    root, qemu = _arm_root(), debian("qemu", "trixie", "amd64", "qemu-user", alone=True)
    environment |= {
        "PYTHONHOME": root / "usr",
        "PYTHONPATH": f"{_arm_site()}:{root}/usr/lib/python3/dist-packages",
        "__EGL_VENDOR_LIBRARY_DIRS": root / "usr/share/glvnd/egl_vendor.d",
    }
    emulator = [qemu / "usr/bin/qemu-aarch64", "-cpu", "cortex-a72", "-L", root, "-E", f"LD_PRELOAD={preload}"]
    return Python([*emulator, root / "usr/bin/python3.13"], environment, emulated=True)


def pi5():
    """Mesa's stand-in is a Pi 4. A copy gets the identity registers of a Pi 5."""
    shim = (_arm_root() / "usr/lib/aarch64-linux-gnu/libv3d_noop_drm_shim.so").read_bytes()
    for pair in (0x04443356, 0x07443356), (0x81001422, 0x81001441), (0x000E1124, 0x00081117):
        old, new = (number.to_bytes(4, "little") for number in pair)
        assert shim.count(old) == 1
        shim = shim.replace(old, new)
    return arm(made_once("pi5", shim, lambda folder: (folder / "v3d.so").write_bytes(shim)) / "v3d.so")


def angle():
    """Chromium's, on SwiftShader. Debian 12's own release has it; its security updates hold empty stubs."""
    root = debian("chromium", "bookworm", "amd64", "chromium-common", "libxnvctrl0", alone=True)

    def gather(folder):
        for path in *(root / "usr/lib/chromium").glob("*.*"), *root.glob("usr/lib/*/libXNVCtrl.so.0"):
            (folder / path.name).symlink_to(path)
        (folder / "libEGL.so.1").symlink_to("libEGL.so")

    folder = made_once("angle", root, gather)
    choice = {"ANGLE_DEFAULT_PLATFORM": "swiftshader", "VK_ICD_FILENAMES": folder / "vk_swiftshader_icd.json"}
    return Python(["xvfb-run", "-a", sys.executable], choice | {"LD_LIBRARY_PATH": folder})


def wine():
    """conda-forge's Python for Windows, with PyPI's wheels. Its WGL draws with this machine's Mesa."""
    if not shutil.which("micromamba"):
        raise UnavailableError("it needs micromamba, to fetch a Python for Windows")
    root = debian("wine", "bookworm", "amd64", "wine64", "wine")
    programs, libraries = root / "usr/lib/wine", root / "usr/lib/x86_64-linux-gnu"

    def adapt(folder):
        for path in libraries.glob("*.so*"):
            if not (SYSTEM_LIBRARIES / path.name).exists():
                (folder / path.name).symlink_to(path)
        shutil.copy(programs / "wineserver64", programs / "wineserver")  # Debian's script looks only in /usr
        shutil.copy(root / "usr/x86_64-w64-mingw32/lib/zlib1.dll", libraries / "wine/x86_64-windows")

    def install(folder):
        create = ["micromamba", "create", "-yq", "-r", folder / "mamba", "-p", folder / "python", "-c", "conda-forge"]
        call(*create, "--platform", "win-64", "python=3.12", env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
        (folder / "python/DLLs/_wmi.pyd").unlink()  # Wine 8 lacks what it calls, and Python does without it

    python = made_once("windows", "3.12", install) / "python"
    environment = {
        "LD_LIBRARY_PATH": made_once("wine-libraries", root, adapt),
        "PYTHONPATH": f"Z:{wheels('windows-wheels', '3.12', ['win_amd64'], 'colorama')}",
        "WINEPREFIX": ROOT / "wine-prefix",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b",
        "WINESERVER": programs / "wineserver64",
        "WINELOADER": programs / "wine64",
        "WINEPATH": f"Z:{python}/Library/bin",
    }
    script = '"$@"; status=$?; "$WINESERVER" -k; exit $status'  # only this prefix's server
    return Python(["xvfb-run", "-a", "sh", "-c", script, "-", programs / "wine64", python / "python.exe"], environment)


DRAWING = {"llvmpipe": lambda: mesa(GALLIUM_DRIVER="llvmpipe"), "zink": zink, "angle": angle, "wine": wine}
# Mesa's real compilers and limits, on devices that do nothing.
COMPILING = {
    "snb": lambda: intel("0126", 6),
    "hsw": lambda: intel("0416", 7),
    "skl": lambda: intel("1916", 9),
    "cedar": lambda: mesa("libradeon_noop_drm_shim.so", RADEON_GPU_ID="CEDAR", MESA_LOADER_DRIVER_OVERRIDE="r600"),
    "polaris": lambda: mesa("libamdgpu_noop_drm_shim.so", AMDGPU_GPU_ID="polaris10"),
    "raven": lambda: mesa("libamdgpu_noop_drm_shim.so", AMDGPU_GPU_ID="raven"),
    "pi4": lambda: arm("libv3d_noop_drm_shim.so"),
    "pi5": pi5,
    "t860": lambda: arm("libpanfrost_noop_drm_shim.so", PAN_GPU_ID="860"),
    "g52": lambda: arm("libpanfrost_noop_drm_shim.so", PAN_GPU_ID="7212"),
    "g57": lambda: arm("libpanfrost_noop_drm_shim.so", PAN_GPU_ID="9093"),
    "a630": lambda: arm("libfreedreno_noop_drm_shim.so", FD_GPU_ID="630"),
}

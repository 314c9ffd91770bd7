"""Run pixelops on other drivers. The first run downloads them into build/drivers, or PIXELOPS_DRIVERS."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from tests.drivers import compiling, drawing
from tests.drivers.launchers import COMPILING, DRAWING
from tests.drivers.packages import ROOT, UnavailableError

DRIVERS = DRAWING | COMPILING
QUICK = "llvmpipe", "hsw", "pi5"


def findings(name, args):
    folder = ROOT / "results" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        python = DRIVERS[name]()
        if args.figures is not None:
            printed = python.run(Path(__file__).with_name("figures.py"), *args.figures, folder=folder, timeout=1800)
            yield from ((line, True) for line in printed.splitlines())
        elif name in DRAWING:
            yield from drawing.check(python, folder)
        else:
            yield from compiling.check(python, folder, args.quick)
    except UnavailableError as error:
        yield f"left out: {error}", None
    except subprocess.CalledProcessError as error:
        yield f"{error}\n{(error.stdout or '')[-2000:]}{(error.stderr or '')[-2000:]}", False


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.drivers", description=__doc__)
    parser.add_argument("drivers", nargs="*", metavar="DRIVER", help=f"from {' '.join(DRIVERS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}, and only built-in models")
    parser.add_argument("--figures", nargs="*", metavar="KERNEL", help="print the compiler's figure for each kernel")
    args, failed = parser.parse_args(), []
    if unknown := set(args.drivers) - set(DRIVERS if args.figures is None else COMPILING):
        parser.error(f"cannot do that with {', '.join(sorted(unknown))}")
    for name in args.drivers or (QUICK if args.quick else DRIVERS if args.figures is None else COMPILING):
        print(f"{name} ({'draws' if name in DRAWING else 'only compiles'})", flush=True)
        for finding, right in findings(name, args):
            print(f"  {'    ' if right is None else 'ok  ' if right else 'FAIL'} {finding}", flush=True)
            failed += [name] * (right is not None and not right)
    return f"Failed: {', '.join(dict.fromkeys(failed))}" if failed else 0


sys.exit(main())

"""Each upscaler through the command on a 2-megapixel photo, against the time of its draws alone.

python -m benchmarks.upscalers [MODEL...]

The command gets the photo three times. The first pays for planning and compiling. The second is timed from decoded
pixels to result. In the third, the GPU is waited for around each plan, which gives the time of the draws.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from PIL import Image
from skimage import data

from pixelops.cli.main import main
from pixelops.filters.tiling.chain import Chain
from pixelops.gpu.engine import Engine

MODELS = ("upscale2x", "anime4x-fast", "photo4x-fast", "anime2x", "anime4x", "photo4x")
SIZE = 1632, 1224


def measure(model, after_first=lambda: None):
    """The seconds of the first picture, of the second, and of the draws."""
    pictures, draws, filter_pixels, run_plan = [], [], Chain.filter, Engine.run

    def timed(chain, pixels, *arguments, **keywords):
        if pixels.shape[1::-1] != SIZE:  # the command's forecast
            return filter_pixels(chain, pixels, *arguments, **keywords)

        def waited_for(engine, *plan, **more):
            chain.ops.finish()
            began = time.perf_counter()
            results = run_plan(engine, *plan, **more)
            chain.ops.finish()
            draws.append(time.perf_counter() - began)
            return results

        with mock.patch.object(Engine, "run", waited_for if len(pictures) == 2 else run_plan):
            began = time.perf_counter()
            result = filter_pixels(chain, pixels, *arguments, **keywords)
            pictures.append(time.perf_counter() - began)
        if len(pictures) == 1:
            after_first()
        return result

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Chain, "filter", timed):
        names = [str(Path(folder, f"{number}.png")) for number in range(3)]
        for name in names:
            Image.fromarray(data.coffee()).resize(SIZE).save(name, compress_level=1)
        assert main(["filter", *names, "-m", model, "-o", f"{folder}/out/", "--format", "jpg", "--device", "gpu"]) == 0
    return pictures[0], pictures[1], sum(draws)


def row(model, first, second, draws):
    return f"| {model} | {first:.2f} s | {second:.3f} s | {draws:.3f} s | {second / draws:.2f} |"


if __name__ == "__main__":
    print("| Model | First picture | Next picture | Its draws | Ratio |\n" + "| --- " * 5 + "|")
    for name in sys.argv[1:] or MODELS:
        print(row(name, *measure(name)), flush=True)

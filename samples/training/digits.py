"""Trains digits.onnx, the digit pad's model, on pen strokes that it makes up. Needs the `train` extra.

Each digit has a few outlines, which are shaken, slanted, stretched and drawn at random.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.interpolate import make_interp_spline
from torch import nn

SIDE = 28
# Pairs of digits are the x and y of points on a 0..9 grid, y downwards. A stroke is a smooth curve; "/" starts another.
OUTLINES = {
    0: ["50 22 15 38 59 87 84 71 50", "50 21 15 28 59 78 85 72 40"],
    1: ["50 59", "23 50/50 59", "32 50/50 59/29 89", "60 49"],
    2: ["22 40 71 73 46 19/19 89", "12 50 72 55 29/29 58 99", "21 50 72 66 39 18 36 68 89"],
    3: ["21 50 72 44/44 86 68 49 18", "20 80/80 44/44 76 78 49 18", "20 61 63 34/34 75 77 59 29"],
    4: ["60 16/16 96/60 69", "20 15/15 85/70 79", "30 23 35 75/70 69", "40 16/16 86/63 69"],
    5: ["80 30/30 24/24 54 76 68 49 18", "80 20/20 24/24 64 86 69 29", "80 40 22 44 76 68 29"],
    6: ["70 32 26 39 69 77 65 45 27", "60 33 27 49 78 75 45 26"],
    7: ["10 80/80 49", "10 80/80 39/35 85", "12 10/10 80/80 55 49", "11 50 80/80 59"],
    8: ["71 50 21 33 66 78 59 28 36 63 71", "50 32 54 72 50/54 26 39 69 76 54"],
    9: ["72 50 21 24 54 72/71 69", "72 50 22 44 73/71 76 68 49 28", "71 40 22 34 73/70 79"],
}


def draw(digit: int, rng: np.random.Generator) -> np.ndarray:
    shaken = rng.normal(0, 0.33, (10, 10, 2))  # by grid point, so that strokes that meet stay joined
    warp = np.diag([rng.uniform(0.6, 1.2), 1]) + rng.normal(0, [[0.05, 0.08], [0.18, 0.05]])
    curves = []
    for stroke in rng.choice(OUTLINES[digit]).split("/"):
        grid = np.array([[int(x), int(y)] for x, y in stroke.split()])
        points = grid + shaken[grid[:, 0], grid[:, 1]]
        spline = make_interp_spline(np.linspace(0, 1, len(points)), points, k=min(2, len(points) - 1))
        curves.append(spline(np.linspace(0, 1, 24)) @ warp)
    low, high = np.vstack(curves).min(0), np.vstack(curves).max(0)
    scale = rng.uniform(45, 98) / (high - low).max()
    room = (100 - scale * (high - low)) / 2
    middle, width = 56 + rng.uniform(-room, room) * 0.8, int(rng.integers(6, 13))
    picture = Image.new("L", (4 * SIDE, 4 * SIDE))
    for curve in curves:
        points = (curve - (low + high) / 2) * scale + middle
        ImageDraw.Draw(picture).line(points.ravel().tolist(), 255, width, "curve")
    return np.asarray(picture.reduce(4), np.float32)[None] / 255


def examples(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    rng, digits = np.random.default_rng(seed), np.arange(count) % 10
    return torch.from_numpy(np.stack([draw(digit, rng) for digit in digits])), torch.from_numpy(digits)


def main() -> None:
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for before, after, stride in (1, 12, 2), (12, 24, 2), (24, 32, 1), (32, 48, 2):
        layers += [nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()]
    model = nn.Sequential(*layers, nn.MaxPool2d(4), nn.Flatten(), nn.Linear(48, 10))
    pictures, digits = examples(20_000, seed=0)
    steps = 2_000
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    for batch in torch.randint(len(digits), (steps, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(pictures[batch]), digits[batch], label_smoothing=0.02).backward()
        optimiser.step()
        schedule.step()
    model = nn.Sequential(model, nn.Softmax(1)).eval()
    pictures, digits = examples(2_000, seed=1)
    print(f"{(model(pictures).argmax(1) == digits).float().mean():.1%} right on other made-up digits")
    path = Path(__file__).parents[1] / "digits.onnx"
    torch.onnx.export(model, (pictures[:1],), path, input_names=["picture"], output_names=["chances"], dynamo=False)


if __name__ == "__main__":
    main()

"""Each sample runs for a few frames in a real window, and its last frame is looked at."""

import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from tests.gl.processes import run_apart

SAMPLES = Path(__file__).parents[2] / "samples"
THREE = [(100, 80), (150, 60), (195, 80), (195, 120), (145, 152), (205, 180), (205, 228), (150, 255), (95, 235)]


def play_pygame(screenshot, frames):
    """Meanwhile the mouse draws a 3."""
    import pygame

    moves = [
        {"pos": end, "rel": tuple(np.subtract(end, start).tolist()), "buttons": (1, 0, 0)}
        for start, end in itertools.pairwise(THREE)
    ]

    def flip(real=pygame.display.flip, left=iter(range(frames, -1, -1))):  # noqa: B008
        real()
        while moves and "digit" in sys.argv[0]:
            pygame.event.post(pygame.event.Event(pygame.MOUSEMOTION, moves.pop(0)))
        if not next(left):
            pygame.image.save(pygame.display.get_surface(), screenshot)
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    pygame.display.flip = flip


def play_pyglet(screenshot):
    import pyglet

    def flip(window, real=pyglet.window.Window.flip):
        if window.label.text:  # a job has ended
            data = pyglet.image.get_buffer_manager().get_color_buffer().get_image_data().get_bytes("RGBA")
            Image.frombytes("RGBA", window.size, data, "raw", "RGBA", 0, -1).convert("RGB").save(screenshot)
            pyglet.app.exit()
        real(window)

    pyglet.window.Window.flip = flip


def play(sample, screenshot, *arguments):
    sys.argv = [str(SAMPLES / f"{sample}.py"), *arguments]
    sys.path.insert(0, str(SAMPLES))
    play_pyglet(screenshot) if "pyglet" in sample else play_pygame(screenshot, frames=1)
    runpy.run_path(sys.argv[0], run_name="__main__")


@pytest.fixture
def last_frame(display, tmp_path):
    """The samples that choose their own device run on the CPU, which spares compiling."""

    def run(sample, *arguments):
        path = str(tmp_path / "frame.png")
        run_apart(play, sample, path, *map(str, arguments), **display, PIXELOPS_DEVICE="cpu")
        return np.asarray(Image.open(path).convert("RGB")).astype(int)

    return run


@pytest.fixture
def astronaut(tmp_path):
    Image.fromarray(skimage.data.astronaut()).save(tmp_path / "astronaut.png")
    return tmp_path / "astronaut.png"


def test_the_game_is_blocky_on_the_left_only(last_frame):
    frame = last_frame("pygame_upscale")
    changes = np.abs(frame[:, 1::2] - frame[:, ::2])
    assert not changes[:, :195].any() and changes[:, 205:].max() > 30


def test_the_pyglet_scene_is_shown_beside_its_filtered_snapshot(last_frame):
    scene, filtered = np.hsplit(last_frame("pyglet_job", "blur"), 2)
    assert np.abs(np.diff(filtered[:300], axis=1)).max() < np.abs(np.diff(scene, axis=1)).max() / 2
    assert np.abs(scene.mean((0, 1)) - filtered.mean((0, 1))).max() < 5


def afterglow(screenshot):
    """One scene with no past, and then with one. Nothing may be read back once the kernels are checked."""
    import pyglet

    from pixelops.gl.texture import Texture

    window = runpy.run_path(str(SAMPLES / "afterglow.py"))["Sparks"]()
    window.dispatch_events()

    def frame(time):
        window.time = time
        window.on_draw()
        data = pyglet.image.get_buffer_manager().get_color_buffer().get_image_data().get_bytes("RGBA")
        return Image.frombytes("RGBA", window.size, data, "raw", "RGBA", 0, -1).convert("RGB")

    fresh, _ = frame(1), frame(1)
    del Texture.read
    window.stream.reset()
    *_, last = (frame(time) for time in np.linspace(0.5, 1, 16))
    last.save(screenshot)
    lit = [(np.asarray(each).max(2) > 40).sum() for each in (fresh, last)]
    assert lit[1] > 3 * lit[0] > 0, lit


def test_the_sparks_leave_trails_that_never_visit_the_cpu(display, tmp_path):
    run_apart(afterglow, str(tmp_path / "frame.png"), **display)


def test_the_pad_knows_a_three(last_frame):
    assert last_frame("digit_pad")[32 + 28 * 3, 500].tolist() == [0x7E, 0xE8, 0xA2]


def test_the_background_goes_and_the_face_stays(last_frame, shared, astronaut):
    frame = last_frame("background", shared / "models/selfie-segmentation.onnx", astronaut)
    change = np.abs(frame - skimage.data.astronaut())
    assert change[100:150, 200:250].mean() < 8 and change[:60, 440:].mean() > 30


def test_the_detector_frames_the_astronaut(shared, monkeypatch):
    import pygame

    monkeypatch.syspath_prepend(SAMPLES)
    monkeypatch.setenv("PIXELOPS_DEVICE", "cpu")
    detect = runpy.run_path(str(SAMPLES / "detector.py"))["Detector"](shared / "models/yolox-nano.onnx")
    wide = np.pad(skimage.data.astronaut(), [(0, 0), (300, 0), (0, 0)])
    ((kind, score, box),) = detect(pygame.surfarray.make_surface(wide.swapaxes(0, 1)))
    assert kind == 0 and score > 0.7
    np.testing.assert_allclose([box.left, box.top, box.right, box.bottom], [315, 15, 665, 510], atol=30)

"""Runs a page's Python examples, with the names that the page leaves to its reader. Each call needs a fresh process."""

import os

import numpy as np

import pixelops
from tests.docs.pages import examples


def in_a_window():
    import pyglet

    window = pyglet.window.Window(1280, 720)
    pyglet.gl.glViewport(0, 0, 640, 360)
    return {
        "window": window,
        "draw_frame": window.flip,
        "texture": pyglet.image.Texture.create(64, 48),
        "target": pyglet.image.Texture.create(64, 48),
        "session": pixelops.InferenceSession("model.onnx", ops=pixelops.GPUPixelOps.attach()),
        "feeds": {"input": np.ones((1, 3, 8, 8), np.float32)},
    }


def with_arrays():
    shapes = {"x": (1, 3, 8, 8), "w": (4, 3, 3, 3), "b": (4,)}
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


GIVEN = {"README.md": in_a_window, "docs/embedding.md": in_a_window, "docs/operators.md": with_arrays}


def is_a_game(code):
    return "pyglet.app.run()" in code or "pygame.QUIT" in code


def follow(page, folder):
    """The examples in order, as one program, but for the whole games."""
    os.chdir(folder)
    names = {"pixelops": pixelops, **GIVEN.get(page, dict)()}
    for code in examples(page, "python"):
        if not is_a_game(code):
            exec(compile(code, page, "exec"), names)


def play(code):
    """One frame of a game that draws an orange ball. Only the filter can have brought it to the window's middle."""
    import pygame
    import pyglet

    middles = []

    def run_pyglet():
        (window,) = pyglet.app.windows
        window.dispatch_events()
        pyglet.event.EventDispatcher.dispatch_event(window, "on_draw")
        pixel = (pyglet.gl.GLubyte * 4)()
        gl = pyglet.gl
        gl.glReadPixels(window.width // 2 + 40, window.height // 2, 1, 1, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixel)
        middles.append(list(pixel))
        corner = np.zeros((30, 100, 4), np.uint8)
        gl.glReadPixels(540, 330, 100, 30, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, corner.ctypes.data)
        assert corner[..., :3].max() > 200, "The HUD is not in its place."

    def flip_pygame():
        screen = pygame.display.get_surface()
        middles.append(screen.get_at(screen.get_rect().center))
        pygame.event.post(pygame.event.Event(pygame.QUIT))

    pyglet.app.run, pygame.display.flip = run_pyglet, flip_pygame
    exec(code, {})
    ((red, green, blue, _),) = middles
    assert red > 240 > green > 100 > blue

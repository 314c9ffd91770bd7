"""An upscale under a HUD, in each toolkit: `make toolkits`, or `python -m tests.hosts.toolkits FOLDER [NAME...]`.

Each game draws a scene at half size, upscales it, and draws the HUD with its own calls. The screenshot is taken from
the X server, left in the folder, and compared with what NumPy makes of the scene.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageGrab

import pixelops

WIDTH, HEIGHT = LARGE = 480, 272
SMALL = WIDTH // 2, HEIGHT // 2
HUD = WIDTH - 130, 10, 120, 30  # from the top left
HUD_FROM_BELOW = HUD[0], HEIGHT - HUD[1] - HUD[3], *HUD[2:]
GREEN = 0, 255, 0


def scene():
    image = Image.linear_gradient("L").resize(SMALL).convert("RGB")
    image = Image.blend(image, Image.new("RGB", SMALL, "#2b2dbe"), 0.7)
    pen = ImageDraw.Draw(image)
    pen.ellipse((90, 40, 150, 100), "orange")
    pen.text((6, 6), "top left", "white")
    pen.text((175, 120), "bottom right", "white")
    return image


def attach():
    return pixelops.Filter("upscale2x", ops=pixelops.GPUPixelOps.attach())


def draw_scene(ops):
    """For the toolkits that have no drawing of their own."""
    pixels = np.asarray(scene())[None]
    pixelops.to_texture(ops, pixels, pixelops.GLFramebuffer(0, (0, 0, *SMALL)), range="0..255", layout="nhwc")


def with_moderngl(flip, **keywords):
    import moderngl

    screen, live = moderngl.create_context().screen, attach()
    while True:
        screen.viewport = 0, 0, *SMALL
        screen.clear()
        draw_scene(live.ops)
        live("screen", **keywords)
        screen.clear(0, 1, 0, viewport=HUD_FROM_BELOW)
        yield flip()


def in_pygame(window, opengl):
    import pygame

    pygame.display.init()
    if window:
        made = pygame.Window(size=LARGE, position=(0, 0), opengl=opengl)
        flip, out = made.flip, None if opengl else made.get_surface()
    else:
        flip, out = pygame.display.flip, pygame.display.set_mode(LARGE, (pygame.OPENGL | pygame.DOUBLEBUF) * opengl)
    if opengl:
        yield from with_moderngl(flip)
    live = pixelops.Filter("upscale2x", device="gpu")
    while True:
        pygame.event.pump()
        live(pygame.image.frombytes(scene().tobytes(), SMALL, "RGB"), out=out if window else "screen")
        out.fill(GREEN, HUD)
        yield flip()


def in_glfw():
    import glfw

    glfw.init()
    window = glfw.create_window(*LARGE, "glfw", None, None)
    glfw.make_context_current(window)
    out = pixelops.GLFramebuffer(0, (0, 0, *glfw.get_framebuffer_size(window)))
    yield from with_moderngl(partial(glfw.swap_buffers, window), out=out)


def in_pyglet():
    import pyglet

    window = pyglet.window.Window(*LARGE)
    live, image = attach(), pyglet.image.ImageData(*SMALL, "RGB", scene().tobytes(), -3 * SMALL[0])
    sprite, hud = pyglet.sprite.Sprite(image), pyglet.shapes.Rectangle(*HUD_FROM_BELOW, GREEN)
    sprite.scale = 2
    while True:
        window.dispatch_events()
        window.clear()
        pyglet.gl.glViewport(0, 0, *SMALL)
        sprite.draw()
        live("screen")
        pyglet.gl.glViewport(0, 0, *LARGE)
        hud.draw()
        yield window.flip()


def in_arcade(offscreen):
    import arcade

    window = arcade.Window(*LARGE, antialiasing=not offscreen)
    live, picture = attach(), arcade.Texture(scene().convert("RGBA"))
    texture = window.ctx.texture(SMALL)
    target = window.ctx.framebuffer(color_attachments=[texture]) if offscreen else None
    camera = arcade.Camera2D(arcade.LBWH(0, 0, *SMALL), render_target=target)
    while True:
        window.dispatch_events()
        window.clear()
        with camera.activate():
            arcade.draw_texture_rect(picture, arcade.LBWH(0, 0, *SMALL), pixelated=True)
            if not offscreen:
                live("screen")
        if offscreen:
            live(pixelops.GLTexture(texture.glo, texture.size), out="screen")
        arcade.draw_lbwh_rectangle_filled(*HUD_FROM_BELOW, GREEN)
        yield window.flip()


def in_qt(samples):
    from PySide6 import QtGui, QtOpenGLWidgets, QtWidgets

    class Game(QtOpenGLWidgets.QOpenGLWidget):
        def initializeGL(self):
            self.live = attach()

        def paintGL(self):
            painter, data = QtGui.QPainter(self), scene().tobytes()
            painter.drawImage(0, HEIGHT - SMALL[1], QtGui.QImage(data, *SMALL, QtGui.QImage.Format.Format_RGB888))
            painter.beginNativePainting()
            self.context().functions().glViewport(0, 0, *SMALL)
            self.live("screen")
            painter.endNativePainting()
            painter.fillRect(*HUD, QtGui.QColor(*GREEN))
            painter.end()

    application, game, form = QtWidgets.QApplication([]), Game(), QtGui.QSurfaceFormat()
    form.setSamples(samples)
    game.setFormat(form)
    game.setGeometry(0, 0, *LARGE)
    game.show()
    while True:
        game.update()
        yield application.processEvents()


GAMES = {
    "pygame": partial(in_pygame, window=False, opengl=False),
    "pygame-opengl": partial(in_pygame, window=False, opengl=True),
    "pygame-window": partial(in_pygame, window=True, opengl=False),
    "pygame-window-opengl": partial(in_pygame, window=True, opengl=True),
    "pyglet": in_pyglet,
    "arcade": partial(in_arcade, offscreen=False),
    "arcade-texture": partial(in_arcade, offscreen=True),
    "glfw": in_glfw,
    "qt": partial(in_qt, samples=0),
    "qt-multisampled": partial(in_qt, samples=4),
}


def play(name, folder):
    """On a display that is as large as the window."""
    frames = GAMES[name]()
    for _ in range(5):
        next(frames)
        time.sleep(0.05)
    shot = ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).convert("RGB")
    shot.save(folder / f"{name}.png")
    wanted = pixelops.Filter("upscale2x", device="cpu")(scene())
    wanted.paste(GREEN, (*HUD[:2], HUD[0] + HUD[2], HUD[1] + HUD[3]))
    worst = np.abs(np.asarray(shot, int) - wanted).max()
    print(f"{name}: off by at most {worst} of 255", flush=True)
    return worst <= 2


def main(folder, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    if os.environ.get("PIXELOPS_TOOLKIT"):
        return not play(os.environ["PIXELOPS_TOOLKIT"], Path(folder))
    display = ["xvfb-run", "-a", "-s", f"-screen 0 {WIDTH}x{HEIGHT}x24"]
    command = [*display, sys.executable, "-m", "tests.hosts.toolkits", folder]
    settings = os.environ | {"SDL_VIDEODRIVER": "x11", "QT_QPA_PLATFORM": "xcb"}
    failed = [name for name in names or GAMES if subprocess.call(command, env=settings | {"PIXELOPS_TOOLKIT": name})]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

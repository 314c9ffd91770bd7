"""What test_windows.py does in real windows. Each function runs in a process of its own."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import moderngl
import numpy as np
import pygame
import pyglet
import pytest

from pixelops import DeviceError, Filter, GLFramebuffer, GPUPixelOps, InputError
from pixelops.gl import raw
from pixelops.gl.state import POLYGON_MODE
from pixelops.hosts import screen
from tests.gl.test_interrupts import interrupted_visits
from tests.hosts.games import GAMES, SIZE, Pyglet
from tests.hosts.states import awkward_states, census, get, gl, snapshot, window_pixels
from tests.hosts.support import assert_same, expected, picture

X = np.arange(-1200, 1200, dtype=np.float32).reshape(1, 4, 30, 20)  # several rows of a texture


def check_eager(ops):
    """Uploads, a draw with two textures, values outside 0..1, and a read."""
    before = ops.draws
    np.testing.assert_array_equal(ops.add(ops.tensor(X), ops.tensor(2 * X)).numpy(), 3 * X)
    assert ops.draws > before


def clear():
    gl.glClear(gl.GL_COLOR_BUFFER_BIT | gl.GL_DEPTH_BUFFER_BIT | gl.GL_STENCIL_BUFFER_BIT)


def attach_with_uniform_blocks():
    ops = GPUPixelOps.attach()
    library = ops.engine.resources.library
    library.kernels = [kernel for kernel in library.kernels if kernel.weights == "block" and kernel.block.texels > 1]
    return ops


def under_awkward_states(name, compatibility, model):
    game = GAMES[name](compatibility)
    assert get("CONTEXT_PROFILE_MASK")[0] == (2 if compatibility else 1)
    wanted, results = expected(model, picture(4)), []

    def work():
        """From attaching to closing, so that compiling and allocating happen in this state too."""
        before = snapshot(compatibility)
        with attach_with_uniform_blocks() as ops:
            assert snapshot(compatibility) == before
            check_eager(ops)
            live = Filter(model, ops=ops)
            results[:] = live(game.texture), live.start(game.texture).result()
            assert_same(live.start(picture(4)).result(), expected(model, picture(4), alpha=None))
            with pytest.raises(InputError):
                ops.gather(ops.tensor(X), ops.tensor(np.int32([7]))).numpy()
            with pytest.raises(InputError):
                live(game.texture, out="nowhere")
            assert snapshot(compatibility) == before
        assert snapshot(compatibility) == before

    def frame(state, between):
        results.clear()
        game.bind()
        clear()
        with state():
            game.draw(0)
            with state():  # again, as pyglet's own drawing changes some of it
                between()
                game.draw(1)
        return window_pixels(*SIZE)

    for label, state in awkward_states(compatibility).items():
        print(label)
        alone = frame(state, lambda: None)
        np.testing.assert_array_equal(frame(state, work), alone)
        assert alone.any() or label != "clean"
        for result in results:
            assert type(result) is type(game.texture)
            assert_same(game.read(result), wanted)


def whole_frames(name, samples, model):
    game = GAMES[name](samples=samples)
    assert get("SAMPLES")[0] == samples
    live, small = Filter(model, ops=GPUPixelOps.attach()), (SIZE[0] // 2, SIZE[1] // 2)
    states = awkward_states(False)
    for label in ("clean", "depth", "stencil", "scissor", "blending"):
        gl.glViewport(0, 0, *small)
        clear()
        game.draw(0)
        game.draw(1)
        drawn = window_pixels(*small)
        with states[label]():
            live("screen")
        assert get("VIEWPORT") == (0, 0, *small)
        assert drawn.any()
        assert_same(window_pixels(*SIZE), expected(model, drawn))
    if name == "pygame":
        with pytest.raises(InputError, match="holds no pixels"):
            live(pygame.display.get_surface())
    live(pygame.image.frombuffer(picture(3, small).tobytes(), small, "RGB"), out="screen")
    assert_same(window_pixels(*SIZE), expected(model, picture(3, small)))


def viewports(kind, model):
    if kind == "pyglet":
        window = Pyglet()
    else:
        pygame.display.init()
        window = pygame.Window(size=SIZE, opengl=True)
    if kind == "unknown":
        screen._window_size = lambda: None
    ops, host = GPUPixelOps.attach(), moderngl.create_context()
    enlarge, blur = Filter(model, ops=ops), Filter("blur", ops=ops)

    def covered(viewport, work):
        """The rectangle that is not black after `work` on a white viewport."""
        host.screen.clear()
        host.screen.clear(1, 1, 1, viewport=viewport)
        gl.glViewport(*viewport)
        work()
        assert get("VIEWPORT") == viewport
        rows, columns = np.nonzero(window_pixels(*SIZE)[::-1].any(2))
        width, height = np.ptp(columns) + 1, np.ptp(rows) + 1
        assert len(rows) == width * height
        return columns.min(), rows.min(), width, height

    whole, corner, barred, middle, aside = (0, 0, *SIZE), (0, 0, 26, 20), (6, 0, 40, 40), (18, 12, 16, 16), (3, 5, 9, 8)
    for viewport in barred, middle, aside:
        assert covered(viewport, lambda: blur("screen")) == viewport
    assert covered(corner, lambda: enlarge("screen", out=GLFramebuffer(0, whole))) == whole
    if kind == "unknown":
        assert covered(corner, lambda: enlarge("screen", out="screen")) == corner
        with pytest.raises(InputError, match=r"out=pixelops.GLFramebuffer\(0, "):
            enlarge("screen")
        return
    for viewport, wanted in (corner, whole), (barred, barred), (middle, (10, 4, 32, 32)), (aside, aside):
        assert covered(viewport, lambda: enlarge("screen")) == wanted
    scene = host.simple_framebuffer((13, 10))
    scene.clear(1, 1, 1)

    def from_a_bound_framebuffer():
        scene.use()
        enlarge(scene, out="screen")
        with pytest.raises(InputError, match="window to be bound"):
            enlarge("screen")
        host.screen.use()
        gl.glViewport(*aside)

    assert covered(aside, from_a_bound_framebuffer) == whole and window


def pyglet_regions(model):
    game = Pyglet()
    live, pixels = Filter(model, ops=GPUPixelOps.attach()), picture(4)
    atlas = pyglet.image.atlas.TextureAtlas(64, 64)
    atlas.add(Pyglet.upload(picture(4, (7, 5), seed=1)).get_image_data())
    region = atlas.add(game.texture.get_image_data(), border=1)
    for texture, shown in [
        (region, pixels),
        (region.get_region(1, 0, 9, 6), pixels[-6:, 1:10]),
        (region.get_transform(flip_x=True), pixels[:, ::-1]),
        (region.get_transform(flip_y=True), pixels[::-1]),
        (region.get_transform(rotate=90), np.rot90(pixels, -1)),
    ]:
        assert_same(game.read(live(texture)), expected(model, shown))
    target, wanted = atlas.texture.get_region(30, 40, 26, 20), game.read(atlas.texture).copy()
    wanted[4:24, 30:56] = expected(model, pixels)
    assert live(region, out=target) is target
    assert_same(game.read(atlas.texture), wanted)
    game.texture.delete()
    with pytest.raises(InputError, match="deleted"):
        live(game.texture)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def many_frames(name, model, frames):
    game, sizes, seen = GAMES[name](), [(52, 40), (80, 48), (64, 64), (40, 30)], []
    empty = game.draw(0), game.draw(1), game.flip(), census()
    ops = GPUPixelOps.attach()
    live, job = Filter(model, ops=ops), None
    for frame in range(frames):
        if frame % 5 == 0:
            game.resize(sizes[frame // 5 % 4])
        clear()
        game.draw(frame % 2)
        live(game.texture)
        live("screen")
        if job is None or job.step(0.5) or frame % 20 == 0:
            job = live.start(game.texture if frame % 2 else picture())
        game.flip()
        if frame + 1 in (frames // 100 * 40, frames):  # at the same point in the cycle of sizes
            job.cancel()
            job = None
            ops.finish()
            seen.append((census(), resident_megabytes()))
    print(seen)
    (objects, memory), (last_objects, last_memory) = seen
    assert all(last_objects[kind] <= objects[kind] + 4 for kind in objects)  # the pool may meet one more overlap
    assert last_memory < memory + 8
    ops.close()
    assert census() == empty[-1]


def reopening(name, model):
    game = GAMES[name]()
    old = GPUPixelOps.attach()
    live = Filter(model, ops=old)
    live(game.texture)
    kept, job = old.relu(old.tensor(X)), live.start(game.texture)
    with ThreadPoolExecutor(1) as thread, pytest.raises(DeviceError, match="thread"):
        thread.submit(check_eager, old).result()
    game.close()
    for reopened in (False, True):
        if reopened:
            game = GAMES[name]()
            new = GPUPixelOps.attach()  # so that the old names all exist again
            assert_same(game.read(Filter(model, ops=new)(game.texture)), expected(model, picture(4)))
            old.engine.context._handle = new.engine.context._handle  # as drivers often make it
        for use in (kept.numpy, job.step, partial(live, game.texture)):
            with pytest.raises(DeviceError, match="window was closed"):
                use()
    gc.collect()
    new.finish()
    before = census()
    old.close()
    del old, live, kept, job, use
    gc.collect()
    new.finish()
    assert census() == before
    check_eager(new)


def beside_a_private_context(name, private_first, model):
    private = GPUPixelOps() if private_first else None
    with pytest.raises(DeviceError, match="Open the window first"):
        GPUPixelOps.attach()
    game = GAMES[name]()

    def frame(between):
        clear()
        game.draw(0)
        between()
        game.draw(1)
        return window_pixels(*SIZE)

    def work():
        before = snapshot(False), census()
        with private or GPUPixelOps() as ops:
            check_eager(ops)
            with pytest.raises(InputError, match="attach"):
                Filter(model, ops=ops)(game.texture)
            assert (snapshot(False), census()) == before

    alone = frame(lambda: None)
    assert alone.any()
    np.testing.assert_array_equal(frame(work), alone)


def plain_pygame(private_first, scaled, model):
    ops = GPUPixelOps() if private_first else None
    screen = pygame.display.set_mode((26, 20), pygame.SCALED * scaled)
    live = Filter(model, ops=ops or GPUPixelOps())
    for seed in range(3):
        before = live.ops.draws
        live(pygame.image.frombuffer(picture(seed=seed).tobytes(), (13, 10), "RGB"), out="screen")
        pygame.display.flip()
        assert live.ops.draws > before
        assert_same(pygame.surfarray.array3d(screen).swapaxes(0, 1), expected(model, picture(seed=seed)))


def without_the_polygon_mode_query(name, model):
    """As on some AMD drivers. The game has left wireframe on, which would ruin every draw."""
    GAMES[name](False)
    real = raw.Raw.function

    def function(self, name, *arguments, **result):
        call = real(self, name, *arguments, **result)
        refusing = name == "glGetIntegerv"
        return (lambda what, to: call(0xFFFF if what == POLYGON_MODE else what, to)) if refusing else call

    raw.Raw.function = function
    with GPUPixelOps.attach() as ops:
        check_eager(ops)
        gl.glPolygonMode(gl.GL_FRONT_AND_BACK, gl.GL_LINE)
        assert_same(Filter(model, ops=ops)(picture(4)), expected(model, picture(4), alpha=None))
    assert gl.glGetError() == 0


def ctrl_c_at_every_call(name):
    GAMES[name](False)
    with GPUPixelOps.attach() as ops:
        check_eager(ops)
        gl.glEnable(gl.GL_BLEND)
        gl.glActiveTexture(gl.GL_TEXTURE3)
        before = snapshot(False)
        for _ in interrupted_visits(ops.engine.context):
            assert snapshot(False) == before and gc.isenabled() and not ops.engine.context.depth()
        check_eager(ops)

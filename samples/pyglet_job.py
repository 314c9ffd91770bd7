"""The scene on the left never waits, while a heavy filter works on a snapshot of it, a few milliseconds a frame.

Usage: pyglet_job.py [MODEL...]
"""

import colorsys
import math
import sys

import pyglet

import pixelops

SIDE, BUDGET_MS = 384, 4


class Scene(pyglet.window.Window):
    def __init__(self, models: list[str]) -> None:
        super().__init__(2 * SIDE, SIDE, "A heavy filter, spread over frames")
        self.batch, self.time = pyglet.graphics.Batch(), 0.0
        self.sky = pyglet.shapes.Rectangle(0, 0, SIDE, SIDE, (18, 22, 48))
        colours = [[int(255 * part) for part in colorsys.hsv_to_rgb(n / 130, 0.6, 1)] for n in range(130)]
        self.petals = [
            pyglet.shapes.Circle(0, 0, 3 + n / 13, color=colour, batch=self.batch) for n, colour in enumerate(colours)
        ]
        self.label = pyglet.text.Label("", SIDE + 10, 10, font_size=11)

        self.filter = pixelops.Filter(models, ops=pixelops.GPUPixelOps.attach(), average=True)
        self.filter.prepare(self.pixels[2:])
        self.result = pyglet.image.Texture.create(*self.pixels[2:])
        self.job, self.frames = None, 0

    @property
    def pixels(self) -> tuple[int, int, int, int]:
        """The left half of the window."""
        width, height = self.get_framebuffer_size()
        return 0, 0, width // 2, height

    def update(self, seconds: float) -> None:
        self.time += seconds
        for number, petal in enumerate(self.petals):
            angle, radius = 2.39996 * number + self.time / 3, math.sqrt(number) * (14.5 + math.sin(self.time))
            petal.position = SIDE / 2 + radius * math.cos(angle), SIDE / 2 + radius * math.sin(angle)

    def on_draw(self) -> None:
        self.clear()
        self.sky.draw()
        self.batch.draw()

        if self.job is None:
            pyglet.gl.glViewport(*self.pixels)  # "screen" is what lies in the viewport
            self.job, self.frames = self.filter.start("screen", out=self.result), 0
            self.viewport = 0, 0, *self.size
        self.frames += 1
        if self.job.step(BUDGET_MS):
            self.job, self.label.text = None, f"{self.frames} frames of {BUDGET_MS} ms"

        self.result.blit(SIDE, 0, width=SIDE, height=SIDE)
        self.label.draw()


if __name__ == "__main__":
    pyglet.clock.schedule_interval(Scene(sys.argv[1:] or ["edges"]).update, 1 / 60)
    pyglet.app.run()

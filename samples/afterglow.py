"""Sparks with trails. The trails are a model's state, which stays on the GPU from frame to frame. Space clears it."""

import colorsys
import math
import tempfile
from pathlib import Path

import onnx
import onnx.parser
import pyglet

import pixelops

WIDTH, HEIGHT = 480, 270

# `glow_in` gets the `glow_out` of the frame before: pixelops pairs them by their names.
MODEL = """<ir_version: 9, opset_import: ["" : 17]>
afterglow (float[1,3,H,W] frame, float[1,3,H,W] glow_in) => (float[1,3,H,W] shown, float[1,3,H,W] glow_out) {
    kept = Constant<value_float=0.95>()
    spread = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(glow_in)
    faded = Mul(spread, kept)
    shown = Max(frame, faded)
    glow_out = Identity(shown)
}"""


def load_model(ops: pixelops.GPUPixelOps) -> pixelops.Filter:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "afterglow.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        return pixelops.Filter(path, ops=ops, model_output="shown", input_range="0..1", output_range="0..1")


class Sparks(pyglet.window.Window):
    def __init__(self) -> None:
        super().__init__(WIDTH, HEIGHT, "State that stays on the GPU")
        self.batch, self.time = pyglet.graphics.Batch(), 0.0
        colours = [[int(255 * part) for part in colorsys.hsv_to_rgb(n / 9, 0.6, 1)] for n in range(9)]
        self.sparks = [pyglet.shapes.Circle(0, 0, 6, color=colour, batch=self.batch) for colour in colours]
        self.hud = pyglet.text.Label("Space clears the trails", 10, 10, font_size=11)
        self.stream = load_model(pixelops.GPUPixelOps.attach()).stream()

    def update(self, seconds: float) -> None:
        self.time += seconds

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        super().on_key_press(symbol, modifiers)
        if symbol == pyglet.window.key.SPACE:
            self.stream.reset()

    def on_draw(self) -> None:
        for number, spark in enumerate(self.sparks):
            angle = self.time + 0.7 * number
            spark.position = WIDTH * (0.5 + 0.4 * math.cos(angle)), HEIGHT * (0.55 + 0.35 * math.sin(2 * angle))
        self.clear()
        self.batch.draw()
        self.stream("screen")
        self.hud.draw()  # afterwards, so that it leaves no trail


if __name__ == "__main__":
    pyglet.clock.schedule_interval(Sparks().update, 1 / 60)
    pyglet.app.run()

"""Keeps llvmpipe from compiling a program twice, for its check and for its run."""

from __future__ import annotations

from pixelops.gl.context import Context
from pixelops.gl.programs import Program
from pixelops.gl.texture import BYTES, CORNER, Spec, Texture

UNITS = range(8)


class Primed:
    """Marks a context for which it has been done."""


def prime_samplers(context: Context) -> None:
    """llvmpipe compiles anew when the sampler left on a buffer texture's unit changes. So leave ours on each, once."""
    if not context.renderer.startswith("llvmpipe") or Primed in context.shared:
        return
    declarations = "".join(f"uniform sampler2DArray T{unit};\n" for unit in UNITS)
    total = " + ".join(f"vec4(textureSize(T{unit}, 0).x)" for unit in UNITS)
    program = Program(context, f"{declarations}out vec4 O;\nvoid main() {{ O = {total}; }}\n", "Priming")
    source, _target = (Texture(context, Spec(1, 1, 1, BYTES)) for _ in range(2))  # the last one made is drawn to
    for unit in UNITS:
        source.use(unit)
    context.raw.viewport(*CORNER, 1, 1)
    program.draw()
    context.shared[Primed] = Primed

"""Checks each new kernel's own program against NumPy, on a few fragments, before its plan is used."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from string import Template
from typing import Any

import numpy as np

from pixelops.gl.priming import prime_samplers
from pixelops.gl.programs import read_glsl
from pixelops.gl.texture import CORNER, INT32, Spec, Texture
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.execution.plan import Plan, Step
from pixelops.gpu.execution.pool import Lease, TexturePool
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import Node, Stored
from pixelops.gpu.kernels.interface import Launch, Mesh
from pixelops.gpu.planning.draws import Draw, KernelError
from pixelops.gpu.planning.expectation import Estimate, Expectation, NoExpectationError
from pixelops.gpu.planning.kernel_trials import trial_plan
from pixelops.gpu.texels.layout import Packed
from pixelops.support.errors import DeviceError, DeviceMemoryError

PATCH = 16  # texels a side: only the patches that the sampled fragments read are filled


class DrawBuffersError(DeviceError):
    """A fragment's several outputs do not reach their own layers. One output may still work."""


def check_plan(
    resources: Resources, pool: TexturePool, plan: Plan, draws: Sequence[Draw], stored: Mapping[Node, Stored]
) -> None:
    """Raises KernelError or DrawBuffersError. What has been judged before, in `resources.verdicts`, costs nothing."""
    for step, draw in zip(plan.steps, draws, strict=True):
        op = draw.product.op if draw.product else None
        if not isinstance(op, Launch):
            _check_draw_buffers(resources, step.planned.layers)
            continue
        for number, program in enumerate(step.programs):
            if not _judge(
                resources, program.digest, _program_is_right, resources, pool, plan, step, draw, stored, number
            ):
                message = f"{resources.context.renderer} gives wrong results in a shader. Use CPUOps."
                raise KernelError(op.kernel, message)
        _judge(resources, _buffers_key(step.planned.layers), lambda: True)


def _judge(resources: Resources, key: str, test: Callable[..., bool], *arguments: Any) -> bool:
    return resources.verdicts.get(key, lambda: test(*arguments) or not resources.context.checks_results)


def _buffers_key(layers: int) -> str:
    return f"{layers} draw buffers"


def _check_draw_buffers(resources: Resources, layers: int) -> None:
    def test() -> bool:
        assignments = " ".join(f"O[{layer}] = ivec4({layer + 1});" for layer in range(layers))
        source = Template(read_glsl("draw_buffers.frag")).substitute(layers=layers, assignments=assignments)
        texture = Texture(resources.context, Spec(1, 1, layers, INT32))
        resources.context.raw.viewport(*CORNER, 1, 1)
        resources.programs.get(source, "Check of draw buffers").draw()
        return all((texture.read(1, 1, layer) == layer + 1).all() for layer in range(layers))

    if layers > 1 and not _judge(resources, _buffers_key(layers), test):
        raise DrawBuffersError(f"{resources.context.renderer} mixes up its draw buffers.")


def _program_is_right(
    resources: Resources,
    pool: TexturePool,
    plan: Plan,
    step: Step,
    draw: Draw,
    stored: Mapping[Node, Stored],
    number: int,
) -> bool:
    prime_samplers(resources.context)
    try:
        return _Probe(resources, pool, plan, step, draw, stored).agrees(number)
    except (NoExpectationError, DeviceMemoryError):
        pass
    # Then the same layer is checked, on a small input and without what is fused into it.
    assert draw.product
    kernel, verdicts = draw.product.op.kernel, []

    def review(bare: Plan, draws: Sequence[Draw], stored: Mapping[Node, Stored]) -> None:
        ((step, draw),) = [pair for pair in zip(bare.steps, draws, strict=True) if pair[1].product]
        probe = _Probe(resources, pool, bare, step, draw, stored)
        verdicts.append(_judge(resources, step.programs[0].digest, probe.agrees, 0))

    trial_plan(resources, kernel.part(draw.product.op.problem, PATCH, PATCH), kernel, review)
    return verdicts[0]


def _noise(x: np.ndarray, y: np.ndarray, layer: np.ndarray, lane: np.ndarray) -> np.ndarray:
    """As in glsl/noise.glsl."""
    k = (x * 37 + y * 1013 + layer * 4 + lane) & 8191
    return ((((k * k >> 4) + k * 97) & 511) - 256) / 256


class _Probe:
    """Draws a few fragments of one step, with noise in the textures that it reads."""

    def __init__(
        self, resources: Resources, pool: TexturePool, plan: Plan, step: Step, draw: Draw, stored: Mapping[Node, Stored]
    ) -> None:
        self._pool, self._plan, self._step, self._draw, self._stored = pool, plan, step, draw, stored
        self._resources, self._expectation = resources, Expectation(stored, self._fetch, resources.half)
        self._patches: dict[Node, np.ndarray] = {}  # which ones are read

    def agrees(self, program: int) -> bool:
        """Literal weights take a program for each group of output slices. Other programs draw all groups."""
        layout = self._stored[self._draw.node].layout
        assert isinstance(layout, Packed)
        first, last = (program, program) if len(self._draw.texts) > 1 else (0, layout.groups - 1)
        samples = [(group, _place(layout, group, share)) for group, share in ((first, 0), (last, 0.5), (last, 1))]
        expected = [self._expectation.of(self._draw.node, at) for _, at in samples]
        textures, _leases = self._textures()
        right = all(self._matches(textures, *sample, want) for sample, want in zip(samples, expected, strict=True))
        if not right:  # the noise goes through all the draw buffers, so they may be to blame
            _check_draw_buffers(self._resources, self._resources.context.limits.outputs)
        return right

    def _fetch(self, node: Node, at: Mesh) -> np.ndarray:
        layout, _, (left, top), _ = self._stored[node]
        x, y, layer, lane = layout.texels(at)
        grid = [math.ceil(side / PATCH) for side in layout.extent[:2]]
        self._patches.setdefault(node, np.zeros(grid, bool))[x // PATCH, y // PATCH] = True
        return _noise(x + left, y + top, layer, lane)

    def _textures(self) -> tuple[list[Any], list[Lease]]:
        """Those of the plan that the step needs. They go back to the pool, where the first run finds them."""
        plan, step = self._plan, self._step
        textures: list[Any] = [*plan.inputs, *plan.constants, *plan.pooled]
        needed = [
            n for n in {step.planned.target, *dict(step.planned.sources).values()} if isinstance(textures[n], Spec)
        ]
        leases = [Lease(self._pool, texture) for texture in self._pool.acquire([textures[n] for n in needed])]
        for number, lease in zip(needed, leases, strict=True):
            textures[number] = lease.texture
        for unit, number in step.planned.sources:
            if (node := self._draw.samplers[unit]) in self._patches:
                self._fill(textures[number], self._stored[node], self._patches[node])  # type: ignore[index]
        return textures, leases

    def _fill(self, texture: Texture, stored: Stored, patches: np.ndarray) -> None:
        """By drawing: NVIDIA takes milliseconds over each upload into a part of such a texture."""
        (left, top), (width, height, layers) = stored.origin, stored.layout.extent
        context = self._resources.context
        reader = Reader({}, context.limits)
        reader.declarations.append(read_glsl("noise.glsl"))
        source = reader.source_for(stored.format, [f"noise_in({layer})" for layer in range(context.limits.outputs)])
        program = self._resources.programs.get(source, "Noise for checks")
        texture.target(layers)
        for column, row in (np.argwhere(patches) * PATCH).tolist():
            context.raw.viewport(left + column, top + row, min(PATCH, width - column), min(PATCH, height - row))
            program.draw()

    def _matches(self, textures: Sequence[Texture], group: int, at: Mesh, expected: Estimate) -> bool:
        step, (layout, _, origin, _) = self._step, self._stored[self._draw.node]
        x, y, layer, lane = layout.texels(at)
        side = math.isqrt(layout.quad.texels)  # type: ignore[union-attr]
        left, top = int(x.min()) // side * side, int(y.min()) // side * side
        corner = left + origin[0], top + origin[1]
        part = step.passes[group if len(step.passes) > 1 else 0]._replace(viewport=(*corner, side, side))
        replace(step, passes=[part]).run(textures)
        texels = np.array(
            [textures[step.planned.target].read(side, side, number, corner) for number in range(step.planned.layers)]
        )
        found = texels.reshape(-1, side, side, 4)[layer, y - top, x - left, lane]
        with np.errstate(invalid="ignore"):
            right = np.all((np.abs(found - expected.value) <= expected.error) | ~np.isfinite(expected.error))
        if not right:
            self._pool.witness.vouch_for(np.zeros(1))  # a lost context is no fault of the kernel's
        return bool(right)


def _place(layout: Packed, group: int, share: float) -> Mesh:
    """The elements that one fragment or quad writes: that of this group, this far along every other axis."""
    others = [axis for axis in range(len(layout.shape)) if axis != layout.axis]
    spans = dict(zip(reversed(others), (layout.span.width, layout.span.height), strict=False))

    def runs() -> Iterator[range]:
        for axis, size in enumerate(layout.shape):
            span = 4 * layout.span.slices if axis == layout.axis else spans.get(axis, 1)
            start = span * (group if axis == layout.axis else int(share * (size - 1)) // span)
            yield range(start, min(start + span, size))

    return np.ix_(*runs())

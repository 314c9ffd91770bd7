"""One line on what was found about a model, and what was assumed."""

from __future__ import annotations

from pixelops.filters.recipes.network import Network
from pixelops.support.text import printable


def summary_of(network: Network) -> str:
    kind = "classes" if network.classes else "mask" if network.mask else f"x{network.geometry.scale}"
    if network.built_in:
        return f"{network.name}: built in, {kind}"
    untested = ["its recipe has not been tried with these weights"] * (not network.recipe.tested)
    if network.named:
        return f"{network.name}: {', '.join([kind, f'licence {network.recipe.licence}', *untested])}"
    parts, flags = [kind, *_ends(network), *_sizes(network), *untested], ", ".join(_doubts(network))
    return printable(f"{network.name}: {', '.join(parts)}" + (f" [to change: {flags}]" if flags else ""))


def _ends(network: Network) -> list[str]:
    found, inputs = network.conventions, network.inputs
    parts = [f"takes {network.source} {found.source}", f"gives {network.result} {found.result}"]
    if network.chosen:
        parts.append(f"as its output {network.result.name!r}")
    if max(network.channels, network.result.channels) >= 3:
        parts.append(f"{found.order.upper()} ({found.order_reason})")
    if inputs.mask_input:
        parts.append(f"takes the mask as {inputs.mask_input!r}")
    if inputs.state:
        parts.append(f"carries {', '.join(inputs.state.values())} from frame to frame")
    return parts


def _sizes(network: Network) -> list[str]:
    shape, parts = network.geometry, []
    if network.fits_proportions:
        return [f"works at a short side of {network.recipe.work_side}"]
    if network.work_shape:
        return [f"works at {network.work_shape[1]}x{network.work_shape[0]}"]
    if shape.multiple > 1 and not shape.baked:
        parts.append(f"sizes in steps of {shape.multiple}")
    if max(shape.lost) > 0:
        parts.append(f"eats a border of {max(shape.lead(0), shape.lead(1))}")
    if any(shape.wraps):
        parts.append("wraps round")
    if shape.baked:
        way = "tiled" if shape.local else "sees the whole picture, so tiled only if tiles agree, and else run"
        parts.append(f"{way} at its fixed {shape.size[1]}x{shape.size[0]}")
    elif not shape.local:
        parts.append("sees the whole picture, so run whole")
    return parts


def _doubts(network: Network) -> list[str]:
    found = network.conventions
    reasons = {"--input-range": found.source.reason, "--output-range": found.result.reason}
    reasons |= {"--channel-order": found.order_reason} if network.channels >= 3 else {}
    reasons |= {"--model-output": "assumed"} if network.chosen else {}
    return [flag for flag, reason in reasons.items() if reason in ("assumed", "probed", "name")]

"""Loads the models of a chain, each with the options that are meant for it, and checks that no option is left over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.catalogue import find
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.options import Options
from pixelops.support.errors import InputError

# These describe a file, and so leave alone the models that have names.
FOR_FILES: dict[str, Any] = dict.fromkeys(
    ("input_range", "output_range", "channel_order", "model_output", "inputs", "state")
)


def load_networks(names: Sequence[str], options: Options, ops: CPUOps) -> list[Network]:
    found = [find(name) for name in names]
    networks = []
    for name, each in zip(names, found, strict=True):
        flags = replace(options, **FOR_FILES) if each.named else options
        if each.named and not all(other.named for other in found):
            flags = replace(flags, work_size=None)
        networks.append(Network(name, each, flags, ops))
    _check_all_apply(options, networks)
    return networks


def _check_all_apply(options: Options, networks: Sequence[Network]) -> None:
    if options.cutout and not any(network.mask for network in networks):
        raise InputError("--cutout needs a model that gives a mask: one channel from a colour picture.")
    if options.work_size and not any(network.work_shape == options.work_shape for network in networks):
        raise InputError("--work-size needs a model that gives a mask, or a picture of the same size.")
    files = [network for network in networks if not network.named]
    pictures = [name for network in files for name in network.pictures]
    if options.model_output not in (None, *pictures):
        raise InputError(f"--model-output takes one of {pictures}, not {options.model_output!r}.")
    inputs = [name for network in files for name in network.inputs.names]
    for flag, given in (("--input", options.input_values), ("--state", options.state_outputs)):
        if unknown := given.keys() - inputs:
            choices = f"takes one of {inputs}" if inputs else "needs a model with a further input"
            raise InputError(f"{flag} {choices}, not {min(unknown)!r}.")
    if options.average and any(each.inputs.state or each.inputs.side_pictures or each.classes for each in networks):
        raise InputError("--average does not go with a model that has state, takes a further picture or gives classes.")

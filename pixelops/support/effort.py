"""How much work a plan is worth."""

from __future__ import annotations

from typing import NamedTuple


class Effort(NamedTuple):
    seconds: float  # that the plan is expected to run for in all, against which compiling is weighed
    general: bool = False  # layers share a few programs, so that the first result comes soon
    fixed: bool = False  # it is for one size alone
    timed: bool = False  # the best kernels are tried on the GPU


FIRST = Effort(0.4, general=True)
FIRST_OPEN = Effort(1.0, general=True)  # it stays for as long as no size comes again
USUAL = Effort(4.0)
PREPARED = Effort(150.0, fixed=True, timed=True)

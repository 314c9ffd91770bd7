"""Open sizes: numbers that remember how they follow from the sizes of a plan's inputs.

A `Size` stands in for an int while a graph is traced. Arithmetic on it gives another. A comparison gives the answer for
the sizes at hand, and leaves a *guard*: the plan will serve only sizes that give the same answer. Whatever needs the
number itself (`int`, `range`, NumPy) *pins* it, with a guard that allows no other value. So code that knows nothing of
this is still right, and only makes a plan that serves fewer sizes. `sizes.py` has the ways to avoid a guard.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pixelops.support import polynomials
from pixelops.support.polynomials import Polynomial
from pixelops.support.records import with_each
from pixelops.support.tape import OPERATIONS, Guard, Number, Slot, Tape

LARGEST = 2**31 - 1  # of an input's size


class Bounds(NamedTuple):
    low: Number = -math.inf
    high: Number = math.inf
    excluded: tuple[int, ...] = ()


class Symbols:
    """The open numbers of one trace, and what has been assumed about them."""

    def __init__(self, inputs: Sequence[Number] = ()) -> None:
        self.inputs = inputs
        self.values: list[Any] = []  # of each slot, for these inputs
        self.pinned_reals: set[int] = set()
        self._slots: dict[object, int] = {}
        self._opened: list[tuple[int, int]] = []
        self._operations: list[tuple[int, str, int, int]] = []
        self._sizes: dict[Polynomial, Size] = {}
        self._ranges: dict[int, Bounds] = {}  # that slots keep to by their nature
        self._assumed: dict[Polynomial, Bounds] = {}  # by the polynomial's core
        self._solved: dict[int, Polynomial] = {}  # slots that a guard has shown to equal something simpler

    def open(self, number: int) -> Any:
        """A symbol for one of the inputs, whose others stay fixed. So do 0, 1 and -1, which operators treat apart."""
        value = self.inputs[number]
        if not isinstance(value, float) and not 2 <= abs(value) <= LARGEST:
            return value
        slot = len(self.values)
        self.values.append(value)
        self._opened.append((slot, number))
        if isinstance(value, float):
            return Real(self, slot)
        bounds = Bounds(2, LARGEST) if value > 0 else Bounds(-LARGEST, -2)
        self._ranges[slot] = self._assumed[polynomials.of_variable(slot)] = bounds
        return self.size(polynomials.of_variable(slot))

    @property
    def any_open(self) -> bool:
        return bool(self._opened)

    def tape(self) -> Tape:
        """Call it last: it holds only the slots and guards made so far."""
        guards = [Guard(self._slot_of(core), *bounds) for core, bounds in self._assumed.items()]
        opened = {number for _, number in self._opened}
        fixed = [(number, value) for number, value in enumerate(self.inputs) if number not in opened]
        return Tape(self.values.copy(), self._opened.copy(), fixed, self._operations.copy(), guards)

    # Slots

    def slot(self, value: Any) -> int:
        """Where the tape will have a number or a symbol."""
        if isinstance(value, Size):
            return self._slot_of(value.terms)
        if isinstance(value, Real):
            return value.slot
        key = value if isinstance(value, int) else repr(value)  # NaN and the two zeros are themselves
        if key not in self._slots:
            self._slots[key] = len(self.values)
            self.values.append(value)
        return self._slots[key]

    def described(self, nest: Any) -> Any:
        """A nest of plain data, with a `Slot` for each symbol in it."""
        return with_each(nest, Symbol, lambda symbol: Slot(self.slot(symbol)))

    def _emit(self, name: str, first: int, second: int) -> int:
        key = name, first, second
        if key not in self._slots:
            self.values.append(OPERATIONS[name](self.values[first], self.values[second]))
            self._slots[key] = len(self.values) - 1
            self._operations.append((len(self.values) - 1, *key))
        return self._slots[key]

    def _slot_of(self, terms: Polynomial) -> int:
        if terms not in self._slots:
            total = None
            for monomial, coefficient in terms:
                first, *others = (*monomial, self.slot(coefficient)) if coefficient != 1 or not monomial else monomial
                for other in others:
                    first = self._emit("mul", first, other)
                total = first if total is None else self._emit("add", total, first)
            self._slots[terms] = self.slot(0) if total is None else total
        return self._slots[terms]

    def real(self, name: str, first: Any, second: Any = 0) -> Real:
        return Real(self, self._emit(name, self.slot(first), self.slot(second)))

    def whole(self, name: str, first: Any, second: Any = 0, low: Number = -math.inf, high: Number = math.inf) -> Any:
        """An operation that polynomials cannot express. Its result is known to lie in `low..high`."""
        if low == high:
            return low
        slot = self._emit(name, self.slot(first), self.slot(second))
        self._ranges.setdefault(slot, Bounds(low, high))
        return self.size(self.settled(polynomials.of_variable(slot)))

    def size(self, terms: Polynomial) -> Any:
        """The one `Size` for a polynomial, or an int if that is constant."""
        if not terms or not terms[0][0]:
            return terms[0][1] if terms else 0
        if terms not in self._sizes:
            value = sum(coefficient * math.prod(self.values[slot] for slot in slots) for slots, coefficient in terms)
            self._sizes[terms] = Size(self, terms, value)
        return self._sizes[terms]

    # What is known

    def settled(self, terms: Polynomial) -> Polynomial:
        solved = self._solved
        if solved and any(slot in solved for slots, _ in terms for slot in slots):
            return polynomials.substituted(terms, solved)
        return terms

    def bounds(self, terms: Polynomial) -> tuple[Number, Number]:
        factor, core, offset = polynomials.split(terms)
        low, high, _ = self._core_bounds(core)
        ends = low * factor + offset, high * factor + offset
        return min(ends), max(ends)

    def _core_bounds(self, core: Polynomial) -> Bounds:
        low: Number = 0
        high: Number = 0
        for slots, coefficient in core:
            ranges = [self._assumed.get(polynomials.of_variable(slot)) or self._ranges[slot] for slot in slots]
            if len(ranges) > 1 and any(each.low < 0 or each.high == 0 for each in ranges):
                low, high = -math.inf, math.inf
                break
            ends = [coefficient * math.prod(end) for end in zip(*(each[:2] for each in ranges), strict=True)]
            low, high = low + min(ends), high + max(ends)
        assumed = self._assumed.get(core, Bounds())
        return Bounds(max(low, assumed.low), min(high, assumed.high), assumed.excluded)

    def not_negative(self, difference: Any) -> bool:
        if not isinstance(difference, Size):
            return difference >= 0
        answer = difference.value >= 0
        factor, core, offset = polynomials.split((difference if answer else -1 - difference).terms)
        known = self._core_bounds(core)
        if factor > 0 and known.low < -(offset // factor):
            self._assume(core, known._replace(low=-(offset // factor)))
        elif factor < 0 and known.high > offset // -factor:
            self._assume(core, known._replace(high=offset // -factor))
        return answer

    def is_zero(self, difference: Any) -> bool:
        if not isinstance(difference, Size):
            return difference == 0
        factor, core, offset = polynomials.split(difference.terms)
        known, root = self._core_bounds(core), -offset // factor
        if difference.value == 0:
            self._assume(core, Bounds(root, root))
        elif not offset % factor and known.low <= root <= known.high and root not in known.excluded:
            low, high = known.low + (root == known.low), known.high - (root == known.high)
            self._assume(core, Bounds(low, high, (*known.excluded, root)))
        return difference.value == 0

    def _assume(self, core: Polynomial, bounds: Bounds) -> None:
        self._assumed[core] = bounds
        # The leading term has the latest slot, and a coefficient above zero.
        (slots, coefficient), rest = core[0], core[1:]
        if bounds.low == bounds.high and coefficient == len(slots) == 1:
            others = polynomials.scaled(rest, -1) + polynomials.of_number(int(bounds.low))
            self._solved[slots[0]] = polynomials.canonical(others)


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's, and anything that is no number as None."""
    if isinstance(value, Symbol | int | float):
        return value
    return value.item() if isinstance(value, np.integer | np.floating | np.bool_) else None


def _real_operator(name: str, *, swapped: bool = False) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        if (other := _plain(other)) is None:
            return NotImplemented
        return self.symbols.real(name, *((other, self) if swapped else (self, other)))

    return method


class Symbol:
    """An open number. It hashes as itself and not as its value, so no cache takes it for another number."""

    __slots__ = ("symbols", "value")

    symbols: Symbols
    value: Any  # for the sizes at hand

    __hash__ = object.__hash__
    __add__ = __radd__ = _real_operator("add")
    __mul__ = __rmul__ = _real_operator("mul")
    __sub__, __rsub__ = _real_operator("sub"), _real_operator("sub", swapped=True)
    __truediv__, __rtruediv__ = _real_operator("truediv"), _real_operator("truediv", swapped=True)
    __pow__, __rpow__ = _real_operator("pow"), _real_operator("pow", swapped=True)

    def _holds(self, name: str, first: Any, second: Any) -> Any:
        if _plain(first) is None or _plain(second) is None:
            return NotImplemented
        return bool(self.symbols.whole(name, _plain(first), _plain(second), 0, 1))

    def __lt__(self, other: Any) -> bool:
        return self._holds("less", self, other)

    def __gt__(self, other: Any) -> bool:
        return self._holds("less", other, self)

    def __eq__(self, other: object) -> bool:
        return self._holds("equal", self, other)

    def __le__(self, other: Any) -> bool:
        return self < other or self == other

    def __ge__(self, other: Any) -> bool:
        return self > other or self == other

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def pinned(self) -> Any:
        if self != self.value:
            raise ArithmeticError("NaN cannot be pinned")
        return self.value

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __repr__(self) -> str:
        return repr(self.value)


class Real(Symbol):
    """An open float, such as a scale or the reciprocal of a length."""

    __slots__ = ("slot",)

    def __init__(self, symbols: Symbols, slot: int) -> None:
        self.symbols, self.slot, self.value = symbols, slot, symbols.values[slot]

    @property
    def was_pinned(self) -> bool:
        return self.slot in self.symbols.pinned_reals

    def pinned(self) -> Any:
        self.symbols.pinned_reals.add(self.slot)
        return super().pinned()

    def __floor__(self) -> Any:
        return self.symbols.whole("floor", self)

    def __ceil__(self) -> Any:
        return -math.floor(-self)


class Size(Symbol):
    """An open integer: a polynomial in the inputs' sizes, and in the quotients and remainders made from them."""

    __slots__ = ("_terms",)

    def __init__(self, symbols: Symbols, terms: Polynomial, value: int) -> None:
        self.symbols, self._terms, self.value = symbols, terms, value

    __hash__ = object.__hash__

    @property
    def terms(self) -> Polynomial:
        return self.symbols.settled(self._terms)

    def split(self) -> tuple[int, Any, int]:
        """`factor, core, offset`, which make it as `factor * core + offset`."""
        factor, core, offset = polynomials.split(self.terms)
        return factor, self.symbols.size(core), offset

    def _terms_of(self, other: Any) -> Polynomial | None:
        """None for what is not a whole number."""
        if isinstance(other, Size):
            if other.symbols is not self.symbols:
                raise ArithmeticError("sizes from two traces have met")
            return other.terms
        return polynomials.of_number(int(other)) if isinstance(other, int | np.integer) else None

    def __add__(self, other: Any) -> Any:
        if (terms := self._terms_of(other)) is None:
            return super().__add__(other)
        return self.symbols.size(polynomials.canonical(self.terms + terms))

    def __mul__(self, other: Any) -> Any:
        if (terms := self._terms_of(other)) is None:
            return super().__mul__(other)
        return self.symbols.size(polynomials.product(self.terms, terms))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return super().__sub__(other) if self._terms_of(other) is None else self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    def __pow__(self, power: Any) -> Any:
        return math.prod([self] * power) if isinstance(power, int) and 0 <= power <= 8 else super().__pow__(power)

    def __divmod__(self, by: Any) -> tuple[Any, Any]:
        return self // by, self % by

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __floordiv__(self, by: Any) -> Any:
        return self._divide(self, by, remainder=False)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._divide(other, self, remainder=False)

    def __mod__(self, by: Any) -> Any:
        return self._divide(self, by, remainder=True)

    def __rmod__(self, other: Any) -> Any:
        return self._divide(other, self, remainder=True)

    def _divide(self, dividend: Any, divisor: Any, *, remainder: bool) -> Any:
        symbols, top, bottom = self.symbols, self._terms_of(dividend), self._terms_of(divisor)
        if top is None or bottom is None:
            return NotImplemented
        if divisor == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        if divisor < 0:
            return -(-dividend % -divisor) if remainder else -dividend // -divisor
        if (exact := polynomials.quotient(top, bottom)) is not None:
            return 0 if remainder else symbols.size(exact)
        # Take out what divides evenly, and any common factor, so that one quotient has one spelling.
        by, whole = symbols.size(bottom), 0
        if isinstance(by, int):
            whole = symbols.size(
                polynomials.canonical((slots, factor // by) for slots, factor in top if not factor % by)
            )
            top = tuple(term for term in top if term[1] % by)
        common = math.gcd(*(factor for _, factor in top + bottom))
        top, bottom = (tuple((slots, factor // common) for slots, factor in terms) for terms in (top, bottom))
        rest, by, (low, high) = symbols.size(top), symbols.size(bottom), symbols.bounds(top)
        least, most = symbols.bounds(bottom)
        if low >= 0 and high < least:
            return rest * common if remainder else whole
        if remainder:
            ends = (low % least,) * 2 if low == high and least == most else (0, most - 1)
            return symbols.whole("mod", rest, by, *ends) * common
        if least != most:
            return symbols.whole("floordiv", rest, by, min(low, 0), max(high, 0))
        low, high = (end if math.isinf(end) else end // least for end in (low, high))
        return whole + symbols.whole("floordiv", rest, by, low, high)

    def __rlshift__(self, other: int) -> Any:
        return other * self.symbols.whole("shift", 1, self, 1)

    def bit_length(self) -> Any:
        return self.symbols.whole("bits", self, 0, 0, 64)

    def __ge__(self, other: Any) -> bool:
        return super().__ge__(other) if self._terms_of(other) is None else self.symbols.not_negative(self - other)

    def __le__(self, other: Any) -> bool:
        return super().__le__(other) if self._terms_of(other) is None else self.symbols.not_negative(-self + other)

    def __gt__(self, other: Any) -> bool:
        return super().__gt__(other) if self._terms_of(other) is None else not self <= other

    def __lt__(self, other: Any) -> bool:
        return super().__lt__(other) if self._terms_of(other) is None else not self >= other

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) if self._terms_of(other) is None else self.symbols.is_zero(self - other)

    def __floor__(self) -> Size:
        return self

    __ceil__ = __floor__

    def __index__(self) -> int:
        return self.pinned()

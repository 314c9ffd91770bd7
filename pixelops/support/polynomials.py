"""Polynomials with whole coefficients, in one canonical form, so that equal ones are seen to be equal."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

Monomial = tuple[int, ...]  # the numbers of its variables, largest first; empty for the constant term
Polynomial = tuple[tuple[Monomial, int], ...]  # each monomial with its coefficient, the leading one first

LONGEST_DIVISION = 64  # steps


def canonical(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    return tuple(sorted((term for term in sums.items() if term[1]), reverse=True))


def of_number(value: int) -> Polynomial:
    return (((), value),) if value else ()


def of_variable(number: int) -> Polynomial:
    return (((number,), 1),)


def scaled(p: Polynomial, by: int) -> Polynomial:
    return tuple((monomial, coefficient * by) for monomial, coefficient in p) if by else ()


def product(p: Polynomial, q: Polynomial) -> Polynomial:
    return canonical((tuple(sorted(a + b, reverse=True)), x * y) for a, x in p for b, y in q)


def split(p: Polynomial) -> tuple[int, Polynomial, int]:
    """`factor, core, offset` with `p == factor * core + offset`. All that differ only in those two share a core."""
    offset, varying = (p[-1][1], p[:-1]) if p and not p[-1][0] else (0, p)
    if not varying:
        return 1, (), offset
    factor = math.gcd(*(coefficient for _, coefficient in varying)) * (1 if varying[0][1] > 0 else -1)
    return factor, tuple((monomial, coefficient // factor) for monomial, coefficient in varying), offset


def quotient(p: Polynomial, by: Polynomial) -> Polynomial | None:
    """None unless the division leaves nothing."""
    found: list[tuple[Monomial, int]] = []
    leading, scale = by[0]
    for _ in range(LONGEST_DIVISION):
        if not p:
            return canonical(found)
        monomial, coefficient = p[0]
        if coefficient % scale or Counter(leading) - Counter(monomial):
            break
        term = tuple(sorted((Counter(monomial) - Counter(leading)).elements(), reverse=True)), coefficient // scale
        found.append(term)
        p = canonical(p + scaled(product((term,), by), -1))
    return None


def substituted(p: Polynomial, values: dict[int, Polynomial]) -> Polynomial:
    """A value may hold variables that have values of their own, but only lower ones."""
    terms: list[tuple[Monomial, int]] = []
    for monomial, coefficient in p:
        term = of_number(coefficient)
        for variable in monomial:
            term = product(term, substituted(values[variable], values) if variable in values else of_variable(variable))
        terms += term
    return canonical(terms)

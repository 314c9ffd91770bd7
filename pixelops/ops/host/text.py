"""Strings, held as object arrays of `str`."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import broadcast, require
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.core.views import Windows
from pixelops.ops.host.arrays import Array, zeros
from pixelops.support.errors import InputError
from pixelops.support.extras import require as require_extra
from pixelops.support.tensor import Shape


def strings(x: Array) -> Array:
    x = x.astype(object)
    require(set(map(type, x.flat)) <= {str, np.str_}, "Expected an array of strings.")
    return x


def compiled(pattern: str) -> Any:
    """ONNX's patterns are RE2's. Python's own engine reads some differently, and can take for ever on others."""
    re2 = require_extra("re2", "regex", "RegexFullMatch")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise InputError(f"Cannot read the pattern {pattern!r}: {error}.") from None


def characters(x: Array, shape: Shape) -> int:
    """How many there are once `x` is broadcast to `shape`."""
    return sum(map(len, x.flat)) * math.prod(shape) // (x.size or 1)


def find_rows(rows: Array, table: Array) -> Array:
    """Where in `table` each of `rows` is, or -1."""
    distinct, ranks = np.unique(np.concatenate([table, rows]), axis=0, return_inverse=True)
    places = np.full(len(distinct), -1)
    places[ranks.ravel()[: len(table)]] = np.arange(len(table))
    return places[ranks.ravel()[len(table) :]]


class Text(Primitives):
    @host_operator("StringConcat")
    def string_concat(self, x: Array, y: Array) -> Array:
        """Join strings element by element."""
        shape, x, y = broadcast("StringConcat", x.shape, y.shape), strings(x), strings(y)
        limits.check_length(math.prod(shape) + characters(x, shape) + characters(y, shape), "strings and characters")
        return np.asarray(x + y, object)

    @host_operator("StringSplit")
    def string_split(self, x: Array, *, delimiter: str = "", maxsplit: int = -1) -> tuple[Array, Array]:
        """The pieces of each string along a new last axis, padded with empty strings, and their number."""
        texts: list[str] = [text if delimiter else text.strip() for text in strings(x).flat]
        split = [text.split(delimiter or None, maxsplit) if text else [] for text in texts]
        counts = np.fromiter(map(len, split), np.int64).reshape(x.shape)
        width = counts.max(initial=0)
        limits.check_length(x.size * int(width), "strings")
        padded = [pieces + [""] * (width - len(pieces)) for pieces in split]
        return np.array(padded, object).reshape(*x.shape, width), counts

    @host_operator("StringNormalizer", limits="case follows Unicode's default rules, whatever the locale")
    def string_normalizer(
        self,
        x: Array,
        *,
        case_change_action: Literal["NONE", "LOWER", "UPPER"] = "NONE",
        is_case_sensitive: int = 0,
        locale: str = "",
        stopwords: list[str] | None = None,
    ) -> Array:
        """Drop stop words and change case. If nothing is left, gives one empty string."""
        require(x.ndim and x.shape[:-1] in ((), (1,)), f"Expected strings of shape (C) or (1, C), not {x.shape}.")
        fold: Any = str if is_case_sensitive else str.lower
        change: Any = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}[case_change_action]
        dropped = set(map(fold, stopwords or ()))
        words = [change(word) for word in strings(x).flat if fold(word) not in dropped]
        return np.array(words or [""], object).reshape(*x.shape[:-1], -1)

    @host_operator("RegexFullMatch", limits="needs the `regex` extra")
    def regex_full_match(self, x: Array, *, pattern: str = "") -> Array:
        """Whether each whole string matches."""
        return np.vectorize(compiled(pattern).fullmatch, [object])(strings(x)).astype(bool)

    @host_operator("TfIdfVectorizer")
    def tf_idf_vectorizer(
        self,
        x: Array,
        *,
        max_gram_length: int,
        max_skip_count: int,
        min_gram_length: int,
        mode: Literal["TF", "IDF", "TFIDF"],
        ngram_counts: list[int],
        ngram_indexes: list[int],
        pool_int64s: list[int] | None = None,
        pool_strings: list[str] | None = None,
        weights: list[float] | None = None,
    ) -> Array:
        """Count, in each row of tokens, the n-grams of a pool."""
        require(x.ndim in (1, 2), f"Expected tokens of shape (C) or (N, C), not {x.shape}.")
        pool = np.array(pool_strings, object) if pool_strings else np.array(pool_int64s or [], np.int64)
        tokens = np.atleast_2d(strings(x) if pool_strings else x)
        require(pool_strings or x.dtype.kind in "iu", f"Expected integer tokens, not {x.dtype}.")
        ranks = np.unique(np.concatenate([pool, tokens.ravel()]), return_inverse=True)[1]
        groups = np.split(ranks[: len(pool)], ngram_counts[1:])  # the 1-grams, the 2-grams...
        tokens = ranks[len(pool) :].reshape(tokens.shape)
        sizes = [len(group) / n for n, group in enumerate(groups, 1)]
        require(
            all(map(float.is_integer, sizes)) and sum(sizes) == len(ngram_indexes) == len(weights or ngram_indexes) > 0,
            "Expected whole n-grams in the pool, each with an entry in ngram_indexes and in weights.",
        )
        require(min(ngram_indexes) >= 0, "Expected ngram_indexes that are not negative.")
        counts = zeros((len(tokens), max(ngram_indexes) + 1), np.float32)
        for n in range(max(min_gram_length, 1), min(max_gram_length, len(groups)) + 1):
            columns = np.array(ngram_indexes[int(sum(sizes[: n - 1])) :], np.int64)
            longest_step = min(max_skip_count + 1, (x.shape[-1] - 1) // (n - 1)) if n > 1 else min(x.shape[-1], 1)
            for step in range(1, longest_step + 1):
                grams = Windows((n,), (1,), (step,)).numpy(tokens)
                found = find_rows(grams.reshape(-1, n), groups[n - 1].reshape(-1, n)).reshape(grams.shape[:2])
                np.add.at(counts, (np.nonzero(found >= 0)[0], columns[found[found >= 0]]), 1)
        if mode == "IDF":
            counts = np.minimum(counts, 1)
        if mode != "TF" and weights:
            counts[:, ngram_indexes] *= np.array(weights, np.float32)
        return counts.reshape(*x.shape[:-1], counts.shape[1])

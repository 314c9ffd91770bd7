import numpy as np
import pytest

from tests.host.oracle import agree

WORDS = np.array(["a,b,,c", "", " two  words ", "Café", "٣", "42", "line\n"], object)


@pytest.mark.parametrize(
    "options", [{}, {"delimiter": ","}, {"delimiter": ",", "maxsplit": 1}, {"maxsplit": 1}], ids=str
)
def test_split(cpu, options):
    agree(cpu, "StringSplit", WORDS[:-1], **options)


@pytest.mark.parametrize(
    "pattern", [r"\d+", r"\w*", r"[^\d]", r"[\w ]+\b.?", "(?i)CAF.", "(?i)CAFÉ", "line$", ".*", r"\pL+", "[[:alpha:]]+"]
)
def test_regex(cpu, pattern):
    agree(cpu, "RegexFullMatch", WORDS, pattern=pattern)


def test_normalizer_drops_whole_strings_and_keeps_accents(cpu):
    words = np.array([["The", "the café", "É"]], object)
    kept = cpu.string_normalizer(words, stopwords=["THE"], case_change_action="UPPER")
    assert kept.numpy().tolist() == [["THE CAFÉ", "É"]]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (1, 3, 2), (2, 2, 50), (3, 3, 1)])
@pytest.mark.parametrize("as_text", [False, True])
def test_tf_idf(cpu, rng, mode, shortest, longest, skips, as_text):
    tokens, pool = rng.integers(0, 4, (3, 25)), [0, 2, 0, 1, 1, 1, 3, 2, 0, 1, 2, 3, 3, 0]
    options = {"pool_strings": list(map(str, pool))} if as_text else {"pool_int64s": pool}
    options |= dict(ngram_counts=[0, 2, 8], ngram_indexes=[3, 0, 6, 1, 5, 2, 4], weights=rng.random(7).tolist())
    options |= dict(mode=mode, min_gram_length=shortest, max_gram_length=longest, max_skip_count=skips)
    agree(cpu, "TfIdfVectorizer", tokens.astype(str).astype(object) if as_text else tokens, **options)

"""--near-duplicates on texts that share a template, compared with the Jaccard similarity of all pairs."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import table
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom
from test_near_duplicates import all_pairs, sets_of

import dataset_split as ds
from dataset_split.formats.base import Chunk
from dataset_split.keys.column import Column
from dataset_split.keys.similar import minhash
from dataset_split.keys.similar.rows import similar_rows
from dataset_split.leaks import texts as text_detector
from dataset_split.util import arrow
from dataset_split.util.integers import by_appearance


def make_templated_texts(layout="{0} {body}", template_count=1, body_lengths=(10, 11), text_count=200):
    """Return texts in `layout`, whose fields 0 and 1 are shared. A tenth repeat half of another text's body."""
    rng = np.random.default_rng(0)
    vocabulary = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (500, 5))]
    templates = [[" ".join(words) for words in rng.choice(vocabulary, (2, 50))] for _ in range(template_count)]
    bodies = [rng.integers(500, size=length) for length in rng.integers(*body_lengths, text_count)]
    for index in range(text_count // 10):
        original = bodies[index + text_count // 2]
        bodies[index] = np.concatenate([original[: len(original) // 2], bodies[index][len(bodies[index]) // 2 :]])
    return [
        layout.format(*templates[index % template_count], body=" ".join(vocabulary[word] for word in body))
        for index, body in enumerate(bodies)
    ]


@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        pytest.param({}, 0.8, id="prefix"),
        pytest.param({"layout": "{body} {0}"}, 0.8, id="suffix"),
        pytest.param({"layout": "{0} {body} {1}", "template_count": 4, "body_lengths": (10, 25)}, 0.8, id="several"),
        pytest.param({"body_lengths": (1, 20)}, 0.8, id="large-cluster"),
        pytest.param({"body_lengths": (1, 4)}, 0.95, id="almost-identical"),
        pytest.param({"body_lengths": (20, 50)}, 0.5, id="low-threshold"),
    ],
)
def test_text_search_matches_brute_force_components(options, threshold):
    texts = make_templated_texts(**options)
    component_count, expected = connected_components(all_pairs(texts) >= threshold)

    components = sets_of(texts, threshold)

    assert 1 < component_count < len(texts)
    assert by_appearance(components)[0].tolist() == expected.tolist()


def test_text_search_joins_all_pairs_in_large_buckets():
    # Too many for a brute-force comparison; only the pairs that share half of their body are measured.
    texts = make_templated_texts(text_count=4000)
    gram_sets = [{text[start : start + 5] for start in range(len(text) - 4)} for text in texts[:400] + texts[2000:2400]]
    pairs = zip(gram_sets[:400], gram_sets[400:], strict=True)
    pair_similarities = np.array([len(left & right) / len(left | right) for left, right in pairs])
    similar_indices = np.flatnonzero(pair_similarities >= 0.8)

    components = sets_of(texts)

    assert len(similar_indices) > 300
    assert components[similar_indices].tolist() == components[similar_indices + 2000].tolist()


def test_text_search_raises_above_comparison_limit():
    column = Column("prompt", [Chunk.of(arrow.texts(make_templated_texts()))], (), 1)
    with pytest.raises(ds.DataError, match=r"more than 100 comparisons for column 'prompt'.*Raise --similarity"):
        similar_rows(column, None, comparison_limit=100)


def test_text_search_excludes_pairs_within_cluster_from_limit():
    texts = make_templated_texts(body_lengths=(2, 3), text_count=1000) + make_templated_texts(text_count=2)
    column = Column("prompt", [Chunk.of(arrow.texts(texts))], (), 1)

    components = similar_rows(column, 0.85, comparison_limit=100_000).codes(len(texts))

    assert len(set(components[:1000])) == 1


def test_inspect_and_audit_succeed_above_comparison_limit(monkeypatch):
    monkeypatch.setattr(text_detector, "SAMPLE_COMPARISON_LIMIT", 0)
    texts = make_templated_texts(text_count=200)

    assert ds.inspect(table(text=texts))["rows"] == 200
    assert not ds.audit(table("a.csv", text=texts[:100]), table("b.csv", text=texts[100:])).leak


@pytest.mark.parametrize("threshold", [0.5, 0.8, 0.98, 0.99])
def test_signature_filter_keeps_pairs_at_threshold(threshold):
    max_mismatches = minhash._compute_max_mismatches(32, threshold)
    assert binom.sf(max_mismatches, 32, 1 - threshold) <= minhash.FILTER_MISS_RATE


def test_vector_search_joins_equal_long_vectors_at_similarity_1():
    vectors = np.random.default_rng(0).uniform(1, 2, (100, 4096)).round(1)
    vectors[:50] = np.where(vectors[:50] > 1.5, 1.1, 0)
    column = Column("v", [Chunk.of(pa.array(list(np.tile(vectors, (2, 1)))))], (), 1)

    assert similar_rows(column, 1).codes(200).tolist() == [*range(100)] * 2

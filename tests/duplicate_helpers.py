"""Helpers for the tests of the duplicate search."""

from pathlib import Path

import numpy as np
from helpers import manifest
from sklearn.model_selection import train_test_split

import dataset_split as ds

_WORDS = np.array(["".join(letters) for letters in np.random.default_rng(0).choice(list("aeiougklmnprst"), (2000, 6))])


def make_sentences(count, word_count, seed=0):
    """Return `count` distinct random sentences of `word_count` words."""
    return [" ".join(words) for words in np.random.default_rng(seed).choice(_WORDS, (count, word_count))]


def count_leaked_rows(result, original_indices):
    """Return the number of test rows whose entry of `original_indices` also occurs in train."""
    original_indices = np.asarray(original_indices)
    return int(np.isin(original_indices[result.indices("test")], original_indices[result.indices("train")]).sum())


def get_sklearn_test_rows(row_count, labels=None):
    return sorted(train_test_split(range(row_count), test_size=0.25, random_state=0, stratify=labels)[1])


def audit_output(output_directory, **options):
    parts = manifest(output_directory)["splits"][0]["parts"]
    return ds.audit(*(Path(output_directory, parts[name]["file"]) for name in ("train", "test")), **options)


def assert_duplicates_stay_together(data, original_indices, **options):
    """Assert that the default split leaks nothing and passes its checks, and that `audit` fails an unguarded split."""
    audit_options = {"label": options["stratify"]} if "stratify" in options else {}
    audit_options |= {name: options[name] for name in ("na", "encoding") if name in options}
    result = ds.split(data, out="default", **options)
    assert count_leaked_rows(result, original_indices) == 0
    assert "copies" in ds.verify("default")
    assert not audit_output("default", **audit_options).leak

    unguarded = ds.split(data, out="unguarded", group_duplicates=False, **options)
    leaked_counts = [finding.count for finding in audit_output("unguarded", **audit_options).findings if finding.leak]
    assert leaked_counts == [count_leaked_rows(unguarded, original_indices)]

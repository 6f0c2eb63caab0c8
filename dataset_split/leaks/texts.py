"""Columns of text in which rows are equal, or nearly so."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from dataset_split.keys.similar.media import find_media_path
from dataset_split.keys.similar.rows import similar_rows
from dataset_split.leaks.sample import Feature, Sample
from dataset_split.leaks.suspicion import Suspicion, shared_by
from dataset_split.util import DataError, quoted
from dataset_split.util.integers import Ints

_MOST_COLUMNS = 4
_LEAST_SHARED, _LEAST_ROWS = 0.005, 4
_LEAST_TEXTS, _MOST_REPEATS = 20, 20  # texts that are fewer, or repeat more often, are classes
SAMPLE_COMPARISON_LIMIT = 50_000_000  # under ten seconds


def find_texts(sample: Sample, copies: Ints, named: Collection[str] = ()) -> list[Suspicion]:
    """Equal texts in rows that are not `copies` anyway, and texts that are only similar."""
    texts = [f for f in sample.features if f.is_text and f is not sample.label and f.name not in named]
    texts = [f for f in texts if len(f.sizes) >= max(_LEAST_TEXTS, len(sample) / _MOST_REPEATS)]
    least, found = max(_LEAST_SHARED, _LEAST_ROWS / 2 / len(sample)), []
    for feature in sorted(texts, key=lambda f: -f.column.values.nbytes)[:_MOST_COLUMNS]:
        name, equal = quoted(feature.name), shared_by(feature.codes)
        copied = shared_by(np.where(feature.codes < 0, -1, copies))
        if equal - copied >= least:
            evidence, options = f"Some rows differ, but have the same {name}", {"duplicates_by": feature.name}
            found.append(Suspicion("copies", [feature.name], evidence, "their text", options, feature.codes, equal / 2))
        codes, stricter = _similar(feature)
        if (similar := shared_by(codes)) - max(equal, copied) >= least:
            evidence, options = f"Some values of {name} are nearly the same", {"near_duplicates": feature.name}
            options |= {"similarity": str(stricter)} if stricter else {}
            found.append(
                Suspicion("near-duplicates", [feature.name], evidence, "a near twin", options, codes, similar / 2)
            )
    return found


def _similar(feature: Feature) -> tuple[Ints, float | None]:
    """Each row's set of similar rows, and the --similarity that it takes to keep chains from joining very many."""
    if find_media_path(feature.column):  # --near-duplicates does not compare paths as text
        return feature.codes, None
    for similarity in (None, 0.9, 0.98):
        with suppress(DataError):  # lists that are no vectors, or texts that exceed the limit at this similarity
            similar = similar_rows(feature.column, similarity, SAMPLE_COMPARISON_LIMIT)
            if 4 * np.bincount(similar.sets, minlength=1).max() <= max(len(feature.codes), 20):
                return similar.codes(len(feature.codes)).astype(np.int64), similarity
    return feature.codes, None

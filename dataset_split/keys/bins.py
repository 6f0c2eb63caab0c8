"""Quantile bins that survive ties."""

import numpy as np

from dataset_split.util.integers import Floats, Ints, code_type, starts_of


def bin_edges(numbers: Floats, bins: int) -> list[float]:
    """The least number, then each bin's greatest. A value that would overfill a bin counts as just one."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) <= bins:
        return [*values[:1].tolist(), *values.tolist()]
    heaviest = np.sort(counts[counts > 1])[::-1][: bins - 1]
    rest = int(counts.sum()) - starts_of(heaviest)
    remaining_bin_counts = bins - np.arange(len(heaviest))
    overfills_bin = heaviest * remaining_bin_counts > rest[:-1]
    tied = int(np.append(overfills_bin, False).argmin())
    full_bin_weight = int(rest[tied])
    weights = (counts * (bins - tied)).clip(max=full_bin_weight)
    places = (2 * np.cumsum(weights) - weights) // (2 * full_bin_weight)
    last = np.append(places[1:] != places[:-1], True)
    return [float(values[0]), *values[last].tolist()]


def binned(numbers: Floats, edges: list[float]) -> tuple[Ints, list[str]]:
    """Codes and names. Code 0 is for missing numbers."""
    inner = np.array(edges[1:-1])
    codes = (np.searchsorted(inner, numbers) + 1).astype(code_type(len(edges)))
    codes[np.isnan(numbers)] = 0
    shown = [repr(edge).removesuffix(".0") for edge in edges]
    return codes, ["", *(f"{'(' if n else '['}{shown[n]}, {shown[n + 1]}]" for n in range(len(edges) - 1))]

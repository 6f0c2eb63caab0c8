"""Whether some pairs of rows are more alike than others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dataset_split.leaks.sample import Sample
from dataset_split.util.integers import Floats, Ints


class Resemblance(NamedTuple):
    """An entry for each telling column of a sample."""

    gain: Floats  # how much nearer the pairs are than their rivals, as a share of the distance between random rows
    sureness: Floats  # the same, in standard errors
    distance: Floats  # between the pairs, as that share

    def proven(self, sureness: float) -> Floats:
        """The gains, with 0 for those that chance could explain."""
        return np.where(self.sureness >= sureness, self.gain, 0)


def compare(sample: Sample, left: Ints, right: Ints, rivals: Ints | None = None) -> tuple[Resemblance, Resemblance]:
    """Compare the pairs of `left` and `right` with random pairs, and with those of `left` and `rivals`."""
    own, rng = sample.distances(left, right), np.random.RandomState(0)
    # Several shuffles of a few pairs give the usual distance with little noise of its own.
    shuffles = np.concatenate([rng.permutation(right) for _ in range(min(1 + 2000 // len(left), 8))])
    random = sample.distances(np.resize(left, len(shuffles)), shuffles)
    near: NDArray[Any] = own.mean(axis=0)
    usual = random.mean(axis=0) + 1e-9

    def against(other: NDArray[np.float32]) -> Resemblance:
        far = other.mean(axis=0)
        error = np.sqrt(np.maximum(own.var(axis=0), other.var(axis=0)) * (1 / len(own) + 1 / len(other))) + 1e-9
        return Resemblance((far - near) / np.maximum(usual, far), (far - near) / error, near / usual)

    return against(random), against(random if rivals is None else sample.distances(left, rivals))

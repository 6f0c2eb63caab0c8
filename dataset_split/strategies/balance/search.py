"""The optimiser's tabu search. A move is a swap with an empty unit, so one scoring serves both."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.random import RandomState

from dataset_split.strategies.balance.units import Units
from dataset_split.util.integers import Bools, Floats, Ints, spans, tally
from dataset_split.util.sorting import ranked, unique

SCALE = 2.0**30
_SAMPLE = 96  # units scored against each other in a step
_PARTS = 16  # parts offered for plain moves in a step
_BATCH = 48  # further swaps that one scoring may yield
_WORK = 70_000_000  # array cells touched, before the allowance for large inputs
_FOCUS, _FOCUSED = 6, 72  # columns that a step attends to, and the sampled units that hold them
_PATIENCE = 1500  # steps without a new best


def cost(errors: Floats, weights: Floats) -> Floats:
    """Each cell's weighted error, rounded to a whole number so that sums are exact in any order."""
    cells = np.abs(errors)
    cells *= weights
    return np.rint(cells, out=cells)


def floor(errors: Floats, totals: Floats, weights: Floats) -> Floats:
    """A lower bound on each column's cost, were `totals` handed out in whole rows of any size."""
    given = np.floor(-errors).clip(0)
    rounded_down = cost(errors + given, weights)
    one_more = np.sort(cost(errors + given + 1, weights) - rounded_down, axis=0)
    raised = np.vstack([np.zeros(len(totals)), np.cumsum(one_more, axis=0)])
    remainders = totals - given.sum(axis=0)
    raised_counts = np.arange(len(raised))[:, None]
    unplaced = np.abs(remainders - raised_counts)
    unplaced_costs = unplaced * weights.min(axis=0)
    rounded_costs = np.rint(unplaced_costs)
    extra_costs = raised + rounded_costs
    bound: Floats = rounded_down.sum(axis=0) + extra_costs.min(axis=0)
    return bound


class _Sample(Struct, frozen=True):
    """Some units as dense matrices. Each matrix has one more unit, which is empty, at its end."""

    unit_indices: Ints
    active_columns: Ints  # those in which any of the units has a count
    vectors: Floats  # units x active columns
    vector_hashes: Floats
    # The distinct (column, count) pairs of the units, and a 0/1 matrix of units x pairs.
    pair_columns: Ints
    pair_counts: Ints
    pair_indicators: Floats


class Search:
    """Improves a deal by swaps. A unit that has just moved rests for some steps, so the search can leave a dead end."""

    def __init__(
        self, units: Units, parts: Ints, errors: Floats, weights: Floats, least: Bools, rng: RandomState
    ) -> None:
        self.units, self.parts, self.weights, self.least, self.rng = units, parts, weights, least, rng
        self.count = len(errors)
        self.floor = floor(errors, units.totals, weights)
        self.errors = errors + units.by_part(parts, self.count)
        self.members = tally(parts, self.count)
        self.rests_until = np.zeros(len(units), np.int32)
        self.undo: list[tuple[int, int]] = []  # units moved since the best deal, and where they were
        self.step = 0
        self.rest_duration_count = 1 + min(len(units) // 3, 12)
        self.column_hash_weights = np.arange(units.width) ** 3 % 8191 + 1.0

    def run(self, effort: float) -> Ints:
        """The best deal found within this share of the work allowed. It stops early at the lower bound."""
        work = effort * (_WORK + 100 * max(0, len(self.units.counts) - 500_000))
        patience = min(_PATIENCE, len(self.units) ** 3 // 4 + 4)
        best, best_step = np.inf, 0
        while True:
            excess = cost(self.errors, self.weights).sum(axis=0) - self.floor
            if (total := excess.sum()) < best:
                best, best_step, self.undo = total, self.step, []
            at_floor = excess.max() <= 2 * self.count  # but for rounding
            if at_floor or work <= 0 or self.step - best_step > patience:
                break
            self.step += 1
            work -= self._advance(self._sample(np.maximum(excess, 0)), best - total) + self.errors.size
        for unit, part in reversed(self.undo):
            self.parts[unit] = part
        return self.parts

    def _sample(self, excess: Floats) -> _Sample:
        """Units to try: some of any kind, and some that hold the columns furthest from their floor."""
        if len(self.units) <= _SAMPLE:
            return self._full_sample
        starts, holders = self.units.holders
        has_holders = starts[1:] > starts[:-1]
        column_weights = np.sqrt(excess) * has_holders
        odds = column_weights.cumsum()
        # Few columns at a time, so that units which hold the same one meet and can trade a row or two.
        columns = np.minimum(odds.searchsorted(self.rng.random_sample(_FOCUS) * odds[-1]), len(odds) - 1)
        column_starts = starts[columns]
        holder_counts = starts[columns + 1] - column_starts
        within = self.rng.random_sample((_FOCUSED // _FOCUS, _FOCUS)) * holder_counts
        focused = holders.take(column_starts + within.astype(np.int64), mode="clip")
        unfocused = self.rng.randint(len(self.units), size=_SAMPLE - _FOCUSED)
        return self._build_sample(unique(focused.astype(np.int64), unfocused))

    @cached_property
    def _full_sample(self) -> _Sample:
        return self._build_sample(np.arange(len(self.units)))

    def _build_sample(self, unit_indices: Ints) -> _Sample:
        lengths = self.units.lengths[unit_indices].astype(np.int64)
        positions = spans(self.units.starts[unit_indices], lengths)
        active_columns, entry_columns = ranked(self.units.columns[positions].astype(np.int64))
        entry_units = np.arange(len(unit_indices)).repeat(lengths)
        entry_counts = self.units.counts[positions].astype(np.int64)

        width = len(active_columns)
        vectors = np.zeros((len(unit_indices) + 1, width))
        vectors[entry_units, entry_columns] = entry_counts
        vector_hashes = vectors @ self.column_hash_weights[:width]

        pairs, entry_pairs = ranked(entry_counts * width + entry_columns)
        pair_counts, pair_columns = np.divmod(pairs, width)
        pair_indicators = np.zeros((len(vectors), len(pairs)))
        pair_indicators[entry_units, entry_pairs] = 1
        return _Sample(unit_indices, active_columns, vectors, vector_hashes, pair_columns, pair_counts, pair_indicators)

    def _advance(self, sample: _Sample, record: float) -> int:
        """Make the best swap that is allowed, then any others that cost nothing or gain. Returns the work done."""
        order = self.rng.permutation(len(sample.unit_indices))
        chosen = sample.unit_indices.take(order)
        offered = np.arange(self.count)
        if self.count > _PARTS:
            neediest = np.argsort(self.errors[:, 0], kind="stable")[: _PARTS // 2]
            offered = unique(neediest, self.rng.randint(self.count, size=_PARTS // 2))
        homes = np.concatenate([self.parts[chosen], offered])
        real = len(chosen)
        matrix_rows = np.full(len(homes), real)  # Each offered part has an empty unit.
        matrix_rows[:real] = order
        active = sample.active_columns
        vectors = sample.vectors.take(matrix_rows, axis=0)
        errors, weights = self.errors.take(active, axis=1), self.weights.take(active, axis=1)
        change, work = _score(sample, matrix_rows, vectors, errors.take(homes, axis=0), weights.take(homes, axis=0))

        # Swapping two units with the same counts changes nothing. Uneven weights give each vector a mark to tell by.
        marks = sample.vector_hashes.take(matrix_rows)
        change = change[:real]
        is_forbidden = (change == 0) & (marks[:real, None] == marks)
        is_forbidden |= homes[:real, None] == homes
        # Also forbidden: emptying a part, and moving a unit that rests, unless that beats the best deal so far.
        is_forbidden[self._is_last(homes[:real]), real:] = True
        resting = np.zeros(len(homes), bool)
        resting[:real] = self.rests_until[chosen] > self.step
        is_forbidden |= (resting[:real, None] | resting) & (change >= record)
        np.putmask(change, is_forbidden, np.inf)

        partners = change.argmin(axis=1)
        gains = change[np.arange(real), partners]
        firsts = gains.argsort(kind="stable")[: min(_BATCH, max(1, int(np.count_nonzero(gains <= 0))))]
        seconds, gains = partners[firsts], gains[firsts]
        # Each swap changes the errors, so the swaps that remain are priced again before the next is made.
        while len(firsts) and gains[best := gains.argmin()] < np.inf:
            first, second = int(firsts[best]), int(seconds[best])
            difference = vectors[second] - vectors[first]
            errors[int(homes[first])] += difference
            errors[int(homes[second])] -= difference
            for mover, other in ((first, second), (second, first)):
                if mover < real:
                    self._move(chosen[mover], homes[other])
            if len(firsts) == 1:
                break
            keep = (firsts != first) & (firsts != second) & (seconds != first)
            keep &= np.where(seconds < real, seconds != second, ~self._is_last(homes[firsts]))
            firsts, seconds = firsts[keep], seconds[keep]
            if not len(firsts):
                break
            traded = vectors.take(seconds, axis=0) - vectors.take(firsts, axis=0)
            gains = _compute_cost_changes(errors, weights, homes[firsts], traded)
            gains += _compute_cost_changes(errors, weights, homes[seconds], -traded)
            gains[gains > 0] = np.inf
            work += 4 * traded.size + 10_000
        self.errors[:, active] = errors
        return work + 30_000

    def _is_last(self, parts: Ints) -> Bools:
        last: Bools = (self.least & (self.members == 1))[parts]
        return last

    def _move(self, unit: int, part: int) -> None:
        previous_part = int(self.parts[unit])
        self.undo.append((unit, previous_part))
        self.members[previous_part] -= 1
        self.members[part] += 1
        self.parts[unit] = part
        self.rests_until[unit] = self.step + 2 + self.rng.randint(self.rest_duration_count)


def _compute_cost_changes(errors: Floats, weights: Floats, parts: Ints, added_counts: Floats) -> Floats:
    """Return the change in cost of each of `parts`, if the matching row of `added_counts` were added to it."""
    part_errors = errors.take(parts, axis=0)
    part_weights = weights.take(parts, axis=0)
    changes: Floats = (cost(part_errors + added_counts, part_weights) - cost(part_errors, part_weights)).sum(axis=1)
    return changes


def _score(sample: _Sample, matrix_rows: Ints, vectors: Floats, errors: Floats, weights: Floats) -> tuple[Floats, int]:
    """The exact change in cost from swapping each pair of units, and the work that it took.

    What a part pays for taking a unit in is a sum over that unit's (column, count) pairs. Units share
    few distinct pairs, so each is priced once, and a matrix product does the sums.
    """
    without = errors - vectors
    vacated = cost(without, weights)
    columns = sample.pair_columns
    prices = cost(without.take(columns, axis=1) + sample.pair_counts, weights.take(columns, axis=1))
    prices -= vacated.take(columns, axis=1)
    half = prices @ sample.pair_indicators.take(matrix_rows, axis=0).T
    half += (vacated - cost(errors, weights)).sum(axis=1, keepdims=True)
    return half + half.T, 2 * prices.size + half.size + 2 * vectors.size

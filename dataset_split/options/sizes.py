"""Sizes as users type them: exact shares, row counts and durations."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

MAX_ROWS = 10**15


@dataclass(frozen=True)
class Size:
    """An exact share, a number of rows, a duration, or a number of steps from one instant to the next."""

    amount: Fraction
    unit: str  # "share", "rows", "steps", or a unit of time

    @classmethod
    def parse(cls, value: object) -> Size:
        """Read 0.25, 25%, 1/4, 200, 30d or 12steps. Raises ValueError for anything else."""
        # A float is rounded to 15 digits, so that 0.07 is 7/100 and 1 - 0.7 is 3/10.
        noisy = isinstance(value, float) and len(f"{value:.15g}") < 12
        text = str(float(f"{value:.15g}") if noisy else value).strip().lower()
        if match := re.fullmatch(r"([0-9]{1,15})(h|d|w|mo|y|steps?)?", text):
            return cls(Fraction(match[1]), {None: "rows", "step": "steps"}.get(match[2], match[2]))
        number = r"(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e-[0-9]{1,2})?"
        if not re.fullmatch(rf"{number}%?|[0-9]{{1,30}}/0*[1-9][0-9]{{0,30}}", text):
            raise ValueError(
                "a size is a share (0.25, 25%, 1/4), a row count (200) or, with --time, "
                "a duration in h, d, w, mo or y (30d) or a count of instants (12steps)"
            )
        share = Fraction(text[:-1]) / 100 if text.endswith("%") else Fraction(text)
        if share >= 1:
            raise ValueError("a share must be below 1; for a row count use digits alone")
        return cls(share, "share")

    @property
    def is_duration(self) -> bool:
        """Whether it measures time by the calendar."""
        return self.is_timed and self.unit != "steps"

    @property
    def is_timed(self) -> bool:
        """Whether it measures time, not rows."""
        return self.unit not in ("share", "rows")

    def share(self, total: int) -> Fraction:
        """Its exact share of `total` rows."""
        return self.amount if self.unit == "share" else self.amount / total

    def up(self, total: int) -> int:
        """Its rows out of `total`, rounded up."""
        return math.ceil(self.share(total) * total)

    def down(self, total: int) -> int:
        """Its rows out of `total`, rounded down."""
        return math.floor(self.share(total) * total)

    def stored(self) -> int | str:
        """As the manifest stores it; parse() reads that back."""
        return int(self.amount) if self.unit == "rows" else str(self)

    def __str__(self) -> str:
        return f"{self.amount}{self.unit if self.is_timed else ''}"


QUARTER = Size(Fraction(1, 4), "share")


@dataclass(frozen=True)
class Remainder(Size):
    """A share of what other sizes leave, for a total that is not known yet."""

    train: Size
    others: tuple[Size, ...]
    rounds_up: bool

    def share(self, total: int) -> Fraction:
        rest = max(total - self.train.down(total) - sum(size.up(total) for size in self.others), 0) * self.amount
        return Fraction(math.ceil(rest) if self.rounds_up else math.floor(rest), total)


def settle_each(held: dict[str, Size | None], train: Size | None) -> tuple[dict[str, Size], Size | None]:
    """As settle(), for sizes that apply to many totals. A total that is too small is no error."""
    stated = {name: size for name, size in held.items() if size}
    if train is None or len(stated) == len(held) or any(size.is_timed for size in (*stated.values(), train)):
        return {name: size or QUARTER for name, size in held.items()}, train
    unstated, others = [name for name in held if name not in stated], tuple(stated.values())
    share = Fraction(1, len(unstated))
    return stated | {name: Remainder(share, "share", train, others, name == unstated[0]) for name in unstated}, train


def settle(held: dict[str, Size | None], train: Size | None, total: int) -> tuple[dict[str, Size], Size | None]:
    """Fill in unstated held-out sizes. Train comes back as None where it simply takes the rest."""
    stated = {name: size for name, size in held.items() if size}
    timed = any(size.is_timed for size in (*stated.values(), train) if size)
    if train is None or timed:
        sizes = {name: size or QUARTER for name, size in held.items()}
        if not timed and sum(size.share(total) for size in sizes.values()) >= 1:
            raise ValueError(f"{_spelled(sizes)} leaves no rows for train")
        return sizes, train
    rest = 1 - train.share(total) - sum(size.share(total) for size in stated.values())
    unstated = [name for name in held if name not in stated]
    if rest < 0:
        raise ValueError(f"{_spelled({'train': train, **stated})} is more than there is")
    if unstated and rest == 0:
        raise ValueError(f"{_spelled({'train': train, **stated})} leaves no rows for {unstated[0]}")
    for done, name in enumerate(unstated):
        stated[name] = Size(rest / (len(unstated) - done), "share")
        # A train size in rows is exact, so rounding one part up must come out of the next.
        exact = train.unit == "rows"
        rest -= Fraction(stated[name].up(total), total) if exact else stated[name].amount
    return stated, train if rest > 0 and not unstated else None


def _spelled(sizes: dict[str, Size]) -> str:
    return " with ".join(f"{flag_of(name)} {size}" for name, size in sizes.items())


def flag_of(part: str) -> str:
    """The option that gives a part its size."""
    return f"--{part}" if part in ("train", "valid", "test", "size") else f"--part {part}"

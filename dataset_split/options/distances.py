"""Distances as users type them."""

import re
from dataclasses import dataclass

_METRES = frozendict({"m": 1, "km": 1000})


@dataclass(frozen=True)
class Distance:
    """A distance on the ground or, without a unit, in the coordinates' own."""

    number: float
    unit: str

    @classmethod
    def parse(cls, value: object) -> Distance:
        """Read 500m, 2km or 0.5. Raises ValueError for anything else."""
        match = re.fullmatch(r"(\d{0,20}\.?\d{1,20}(?:e[-+]?\d\d?)?) ?(m|km|)", str(value).strip().lower(), re.A)
        if not match or not float(match[1]):
            raise ValueError(
                "a distance is above zero: 500m or 2km for degrees, or a bare number for planar coordinates"
            )
        return cls(float(match[1]), match[2])

    @property
    def length(self) -> float:
        """In metres, or in the coordinates' own unit."""
        return self.number * _METRES.get(self.unit, 1)

    def __str__(self) -> str:
        return f"{self.number!r}".removesuffix(".0") + self.unit

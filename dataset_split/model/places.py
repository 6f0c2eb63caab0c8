"""Where rows are: on the globe, or on a plane."""

import numpy as np
from msgspec import Struct

from dataset_split.util.integers import Floats, Ints

EARTH_RADIUS = 6_371_008.8  # the mean, in metres


class Places(Struct, frozen=True):
    """Each row's latitude and longitude in degrees or, on a plane, its two coordinates."""

    first: Floats
    second: Floats
    on_globe: bool

    def points(self, rows: Ints | slice = slice(None)) -> Floats:
        """Points in space. The straight line between two grows with their distance on the ground."""
        if not self.on_globe:
            return np.column_stack([self.first[rows], self.second[rows]])
        latitude, longitude = np.radians(self.first[rows]), np.radians(self.second[rows])
        from_axis = np.cos(latitude)
        unit: Floats = np.column_stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), np.sin(latitude)])
        return EARTH_RADIUS * unit

    def straight(self, distance: float) -> float:
        """The straight line between two points that are this far apart on the ground."""
        return float(2 * EARTH_RADIUS * np.sin(min(distance / EARTH_RADIUS, np.pi) / 2)) if self.on_globe else distance

    def cells(self, size: float) -> tuple[Floats, Floats]:
        """The row and column of each place in a grid of squares of about this size. Other places do not change them."""
        if not self.on_globe:
            return np.floor(self.first / size) + 0.0, np.floor(self.second / size) + 0.0
        # Bands of latitude, each cut into as many squares as fit around it.
        bands = max(1.0, np.round(np.pi * EARTH_RADIUS / size))
        latitude_in_bands = (self.first + 90) / 180 * bands
        band = np.minimum(np.floor(latitude_in_bands), bands - 1)
        polar_angle = (band + 0.5) / bands * np.pi
        circumference = 2 * bands * np.sin(polar_angle)
        around = np.maximum(np.round(circumference), 1)
        longitude = np.where(np.abs(self.first) == 90, 0, self.second)  # a pole has every longitude
        return band, np.floor((longitude + 180) / 360 * around) % around

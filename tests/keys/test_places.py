"""--coords, --block and --buffer, against the haversine distance of every pair."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import manifest, parts, refused, run_cli, table

import dataset_split as ds

AREAS = {"city": (48, 11, 0.5, 0.7), "date line": (-17, 180, 0.5, 0.5), "pole": (89.7, 0, 0.3, 180)}


def scattered(area="city", rows=300):
    """A file of places, and the kilometres between each two."""
    latitude, longitude, north, east = AREAS[area]
    rng = np.random.default_rng(0)
    lat, lon = (
        latitude + rng.uniform(-north, north, rows),
        (longitude + rng.uniform(-east, east, rows) + 180) % 360 - 180,
    )
    a, b = np.radians(lat), np.radians(lon)
    half = np.sin((a[:, None] - a) / 2) ** 2 + np.cos(a[:, None]) * np.cos(a) * np.sin((b[:, None] - b) / 2) ** 2
    return table(lat=lat, lon=lon, y=rng.integers(0, 2, rows)), 2 * 6371.0088 * np.arcsin(np.sqrt(half))


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("holdout", {}),
        ("three-way", {"block": "15km", "stratify": "y"}),
        ("kfold", {"block": "15km", "test": 0.2, "inner": 2}),
        ("shuffle-split", {}),
        ("bootstrap", {}),
        ("time-series", {"time": "n"}),
    ],
)
def test_the_buffer_drops_just_the_rows_that_are_near(area, strategy, options):
    data, km = scattered(area)
    block = {"coords": "lat,lon"} if "block" in options else {}
    plain = parts(ds.split(data, strategy, **block, **options))
    found = parts(ds.split(data, strategy, coords="lat,lon", buffer="2500m", out="out", **options))
    for name in (name for name in found if name.endswith("train")):
        held = [row for part in ("valid", "test") for row in found.get(name.replace("train", part), [])]
        before = plain[name]
        if "test" in options and "/" in name:  # folds come from what the buffer has left
            before = sorted(set(found[name.rpartition("inner")[0] + "train"]) - set(held))
        assert found[name] == [row for row in before if km[row, held].min() > 2.5]
    assert sum(split["unused"] for split in manifest()["splits"]) > 0
    assert "buffer" in ds.verify("out") and "buffer" in ds.verify("out", data)


def test_a_refit_does_not_train_near_the_test_set():
    data, km = scattered()
    found = parts(ds.split(data, "three-way", coords="lat,lon", buffer="2km", refit=True))
    assert km[np.ix_(found["train_valid"], found["test"])].min() > 2


@pytest.mark.parametrize("area", AREAS)
def test_blocks_have_about_the_size_asked(area):
    data, km = scattered(area, 2000)
    result = ds.split(data, "loo", coords=("lat", "lon"), block="10km")
    widths = [km[np.ix_(rows, rows)].max() for name, rows in parts(result).items() if name.endswith("valid")]
    assert 9 < np.median(widths) < 14.2 and max(widths) < 20


def test_planar_coordinates():
    data = table(x=[n % 20 * 1000 for n in range(400)], y=[n // 20 * 1000 for n in range(400)])
    result = ds.split(data, "kfold", folds=4, coords="x,y", block=10_000, buffer=1000)
    assert [len(rows) for rows in parts(result).values()] == [280, 100] * 4


def test_a_new_row_joins_its_block():
    cells = list(range(40))
    before = parts(ds.split(table(x=cells, y=cells), coords="x,y", block=1, id="n", out="out"))
    grown = [cell + 0.5 for cell in cells]
    after = ds.split(table(x=cells + grown, y=cells + grown), coords="x,y", block=1, id="n", extend="out")
    assert parts(after) == {name: rows + [row + 40 for row in rows] for name, rows in before.items()}


@pytest.mark.parametrize(("option", "message"), [("buffer", "breaks the buffer"), ("block", "share the group")])
def test_verify_finds_a_broken_promise(option, message):
    ds.split(scattered()[0], coords="lat,lon", out="out", **{option: "1km"})
    changed = manifest()
    changed["parameters"][option] = "20km"
    Path("out/manifest.json").write_text(json.dumps(changed))
    assert message in run_cli("verify out", 1).stderr


def test_the_report_has_a_map_of_each_fold():
    run_cli(f"kfold {scattered('date line')[0]} -k 3 --coords lat,lon --block 20km --buffer 3km --emit indices -o out")
    page = run_cli("report out -o -").stdout.decode()
    assert page.count("<figure>") == page.count('<path class="unused"') == 3 and page.count("h0") == 900
    assert np.histogram(manifest()["map"]["x"], 4)[0].min() > 50  # one area, and not two at the edges


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lon": [11, 12], "lat": [48, 49]}, "seem swapped.*latitude first: lat,lon"),
        ({"a": [-120, -121], "b": [48, 49]}, "no latitude.*swapped"),
        ({"a": [500_000, 500_100], "b": [4e6, 4e6]}, "no latitude.*planar"),
        ({"a": [10, 11], "b": [48, -999]}, "no longitude.*data row 2"),
        ({"a": [10, ""], "b": [48, 49]}, "no coordinate.*data row 2"),
        ({"a": [10, "48°N"], "b": [48, 49]}, "no coordinate.*48°N"),
        ({"a": [10, 10], "b": [48, 48]}, "within --buffer"),
    ],
)
def test_bad_coordinates(columns, message):
    refused(message, table(**columns), coords=list(columns), buffer="1km")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coords": "a,b"}, "without --block or --buffer"),
        ({"buffer": "1km"}, "without --coords"),
        ({"coords": "a", "block": 1}, "two columns"),
        ({"coords": "a,b", "block": "3mi"}, "500m or 2km"),
        ({"coords": "a,b", "block": "1km", "buffer": 3}, "both a unit"),
        ({"coords": "a,b", "buffer": 3, "emit": "column"}, "One column cannot"),
        ({"coords": "a,b", "buffer": 3, "id": "a", "extend": "old"}, "does not combine"),
    ],
)
def test_options_that_do_not_fit(options, message):
    refused(message, "data.csv", "kfold", ds.UsageError, **options)

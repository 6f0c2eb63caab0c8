"""Time holdouts, walk-forward folds, purging and date spellings."""

import pandas as pd
import pytest
from helpers import SALES, held_out, parts, refused, sizes, table

import dataset_split as ds


def days(count, each=1, start="2024-01-01"):
    return pd.date_range(start, periods=count).repeat(each).strftime("%Y-%m-%d").tolist()


def spans(result):
    return [tuple(part["time"].values()) for split in result.manifest["splits"] for part in split["parts"].values()]


def test_a_panel_never_trains_on_its_future():
    dates = days(5) * 3
    for result in (ds.split(table(t=dates), time="t"), ds.split("data.csv", "time-series", time="t", folds=4)):
        found = list(parts(result).values())
        assert all(
            max(dates[n] for n in a) < min(dates[n] for n in b) for a, b in zip(found[::2], found[1::2], strict=True)
        )
    assert held_out(result) == [[n, n + 5, n + 10] for n in range(1, 5)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"test": "2d", "gap": "2d"}, [20, 10]),
        ({"test": 10, "gap": 2}, [25, 10]),
        ({"test": 6}, [30, 10]),
        ({"test": 39}, [5, 35]),
        ({"test": "48h", "train": "3d"}, [15, 10]),
        ({"cutoff": "2024-01-06"}, [25, 15]),
    ],
)
def test_cuts_fall_between_instants(options, expected):
    result = ds.split(table(t=days(8, 5)), time="t", **options)
    assert sizes(result) == expected and result.manifest["splits"][0]["unused"] == 40 - sum(expected)


def test_three_way_cutoffs_and_gaps():
    result = ds.split(SALES, "three-way", time="date", cutoff=["2024-06-01", "2024-05-01"], gap="1w")
    assert spans(result) == [("2024-01-01", "2024-04-23"), ("2024-05-01", "2024-05-24"), ("2024-06-01", "2024-06-30")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"folds": 2, "valid": "1mo"}, ["01-01 04-30", "05-01 05-31", "01-01 05-31", "06-01 06-30"]),
        (
            {"folds": 2, "valid": "1w", "step": "2d", "window": "10d"},
            ["06-12 06-21", "06-22 06-28", "06-14 06-23", "06-24 06-30"],
        ),
        ({"valid": "2mo", "min_train": "2mo"}, ["01-01 02-29", "03-01 04-30", "01-01 04-30", "05-01 06-30"]),
        ({"cutoff": ["2024-03-01", "2024-06-01"]}, ["01-01 02-29", "03-01 05-31", "01-01 05-31", "06-01 06-30"]),
        (
            {"cutoff": "2024-03-01", "valid": "3d", "test": "1mo", "gap": "1d"},
            ["01-01 05-30", "06-01 06-30", "01-01 02-28", "03-01 03-03"],
        ),
    ],
)
def test_walk_forward(options, expected):
    assert [f"{a[5:]} {b[5:]}" for a, b in spans(ds.split(SALES, "time-series", time="date", **options))] == expected


def test_purged_folds():
    data = table(start=range(12), end=[n + 1 for n in range(12)])
    found = parts(ds.split(data, "kfold", folds=3, time="start", time_end="end", embargo=1))
    assert found["fold_1/valid"] == [4, 5, 6, 7] and found["fold_1/train"] == [0, 1, 2, 10, 11]
    found = parts(ds.split(data, "kfold", folds=2, time="start", time_end="end", test=2))
    assert found["test"] == [10, 11] and found["train"] == list(range(9))
    refused("before --time", data, "kfold", time="end", time_end="start")


def test_a_group_stays_only_in_its_latest_part():
    result = ds.split(table(t=range(6), g="abcdad"), time="t", group="g", test=2)
    assert parts(result) == {"train": [1, 2], "test": [4, 5]} and result.manifest["splits"][0]["unused"] == 2
    refused("--within", SALES, time="date", group="store")


STAMPS = pd.Series(pd.date_range("2023-12-20", periods=40, freq="37h")).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d.%m.%Y", "%-m/%-d/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%Y-%-m-%-d", "%s"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%MZ"),
    ],
)
def test_date_spellings(spelling):
    expected = parts(ds.split(table(t=STAMPS.rank()), "time-series", time="t"))
    assert (
        parts(
            ds.split(table(t=[stamp.to_pydatetime().strftime(spelling) for stamp in STAMPS]), "time-series", time="t")
        )
        == expected
    )


@pytest.mark.parametrize(
    "typed", [STAMPS, STAMPS.dt.date, STAMPS.dt.tz_localize("Asia/Tokyo"), STAMPS.dt.as_unit("ns")]
)
def test_typed_times(typed):
    pd.DataFrame({"t": typed}).to_parquet("data.parquet")
    assert sizes(ds.split("data.parquet", time="t", cutoff="2024-01-01")) == [8, 32]


def test_offsets_are_compared_as_instants():
    data = table(t=["2024-01-01T23:00-05:00", "2024-01-02T05:00+05:30", "2024-01-02T04:00Z", "2024-01-01T00:00+0100"])
    assert parts(ds.split(data, time="t", test=1))["test"] == [0, 2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "03/04/2024"], "--time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'"),
        (["24/01/30", "24/01/31", "24/02/01"], "--time-format"),
        (["31/12/68", "31/12/69"], "century"),
        (["2024-01-01", "", "2024-01-03"], "no time in 1 row, first data row 2"),
        (["2024-01-01", "2024-01-02", "now"], "data row 3 .*'now'"),
        (["2024-01-01", "2024-02-30"], "data row 2"),
        (["31.01.2024", "2024-02-01"], "data row 2"),
        (["2024-01-01T00:00", "2024-01-02T00:00Z"], "with and without an offset"),
        (["1", "2", "x"], "data row 3"),
        (["2024-01-01"] * 3, "leaves train or test empty"),
    ],
)
def test_times_that_cannot_be_trusted(times, message):
    refused(message, table(t=times), time="t")


def test_time_format_settles_it():
    data = table(t=["01/03/2024", "02/02/2024"])
    assert parts(ds.split(data, time="t", time_format="%d/%m/%Y"))["test"] == [0]
    assert parts(ds.split(data, time="t", time_format="%m/%d/%Y"))["test"] == [1]
    data = table(t=[0, 86_400, 2 * 86_400])
    refused("--time-format", data, time="t", test="1d")
    assert sizes(ds.split(data, time="t", test="2d", time_format="epoch-s")) == [1, 2]


@pytest.mark.parametrize(
    ("times", "format"),
    [(["10.2023", "01.2024"], "%m.%Y"), (["2024.9", "2024.10"], "%Y.%m"), (["31122023", "01012024"], "%d%m%Y")],
)
def test_dates_that_look_like_numbers(times, format):
    refused(f"--time-format '{format}'", table(t=times), time="t")
    assert parts(ds.split("data.csv", time="t", time_format=format))["test"] == [1]
    assert parts(ds.split("data.csv", time="t", decimal="point"))["test"] == [0]


def test_a_cutoff_is_in_the_offset_of_the_column():
    times = [f"2024-01-0{day}T00:30:00+02:00" for day in range(1, 8)]
    assert sizes(ds.split(table(t=times), time="t", cutoff="2024-01-05")) == [4, 3]
    refused("several offsets", table(t=[*times, "2024-07-01T00:00:00+03:00"]), time="t", cutoff="2024-01-05")
    assert sizes(
        ds.split(table(t=[1_700_000_000, 1_700_300_000]), time="t", time_format="epoch-s", cutoff=1_700_300_000)
    ) == [1, 1]


def test_a_gap_of_a_month_from_the_end_of_february():
    assert sizes(ds.split(table(t=["2022-12-28", "2023-01-28", "2023-02-28"]), time="t", test=1, gap="1mo")) == [1, 1]


def test_a_size_that_instants_cannot_come_near():
    refused("95 rows in test.*--test 95", table(t=[1] * 5 + [2] * 95), time="t", test=0.1)
    assert sizes(ds.split("data.csv", time="t", test=95)) == [5, 95]


@pytest.mark.parametrize(
    "format", ["%d/%m/%Y %H:%M", "%b %d, %Y %I:%M:%S %p", "%d.%m.%YT%H:%M:%S.%f", "%m/%d/%Y %H:%M %z"]
)
def test_days_and_times_of_day_add_up(format):
    instants = pd.date_range("1969-12-20", periods=600, freq="97min", tz="UTC")
    zones = ["-11:00", "+05:30", "+13:00"] if "%z" in format else ["UTC"]
    # Hours lose their leading zero, as in many exports.
    spelled = [t.tz_convert(zones[n % len(zones)]).strftime(format).replace(" 0", " ") for n, t in enumerate(instants)]
    order = [n * 7 % 600 for n in range(600)]
    result = ds.split(table(t=[spelled[n] for n in order]), time="t", test=100)
    assert sorted(order[row] for row in parts(result)["test"]) == list(range(500, 600))
    assert [pd.to_datetime(end, utc=True) for end in spans(result)[1]] == [instants[500], instants[599]]


@pytest.mark.parametrize("cell", ["31/02/2020 10:00", "13/02/2020 25:00", "13/02/2020", "13/02/2020 110:00", ":"])
def test_a_wrong_day_or_time_of_day_is_named(cell):
    refused(
        "cannot be read in 1 row, first data row 3", table(t=["13/01/2020 9:00", "14/01/2020 10:30", cell]), time="t"
    )


def test_a_format_that_fits_nothing_is_named():
    data = table(t=range(1_700_000_000, 1_700_000_200))
    refused("'s' does not fit column 't', which starts with '1700000000'.*epoch-s", data, time="t", time_format="s")

"""Decimal marks, thousands separators, and the columns that get quantile bins."""

import numpy as np
import pytest
from helpers import dsplit, manifest, parts, refused, table, warned

import dataset_split as ds

AMBIGUOUS_PRICES = [f"{1000 * index:,}" for index in range(1, 41)]


def get_bin_edges(result, column):
    return result.manifest["bins"][column]["edges"]


@pytest.mark.parametrize(
    "options",
    [
        {"stratify": "price", "bins": 3},
        {"pin": "test:price>30000"},
        {"coords": "price,n", "block": 5000},
        {"time": "price"},
    ],
)
def test_ambiguous_comma_stops_and_names_decimal(options):
    refused("--decimal point", table(price=AMBIGUOUS_PRICES), **options)


@pytest.mark.parametrize(
    ("extra_value", "decimal", "expected_maximum"),
    [
        ("1,000,000", None, 1_000_000),
        ("50,000.5", None, 50_000.5),
        ("2.5", None, 40_000),
        ("2,5", None, 40),
        ("1.000.000", None, 1_000_000),
        ("7", "point", 40_000),
        ("7", "comma", 40),
    ],
)
def test_one_unambiguous_value_or_decimal_settles_the_column(extra_value, decimal, expected_maximum):
    result = ds.split(table(price=[*AMBIGUOUS_PRICES, extra_value]), stratify="price", bins=3, decimal=decimal)
    assert get_bin_edges(result, "price")[-1] == expected_maximum


def test_three_digits_after_both_marks_stay_ambiguous():
    refused("--decimal point", table(price=[*AMBIGUOUS_PRICES, "2.500"]), stratify="price", bins=3)


def test_pin_limit_takes_the_decimal_mark_of_its_column():
    result = ds.split(table(price=[*AMBIGUOUS_PRICES, "1,000,000"]), pin="test:price>38,000")
    assert parts(result)["test"] == [38, 39, 40]


def test_ambiguous_pin_limit_stops():
    refused("--pin .* has a comma", table(price=range(0, 40_000, 1000)), pin="test:price>38,000")


def test_verify_uses_the_stored_mark_where_a_fold_lacks_the_proving_value():
    table(price=[*AMBIGUOUS_PRICES, "1,000,000"])
    dsplit("kfold data.csv -k 2 --stratify price --bins 2 --pin test:n=40 -o out")
    assert manifest()["decimal_marks"] == {"price": "point"}
    assert "class proportions" in ds.verify("out")


def test_bins_skips_class_numbers_among_several_columns():
    causes = np.repeat(range(6), [200, 100, 80, 8, 8, 4])
    durations = np.random.default_rng(0).random(len(causes))
    result = ds.split(table(cause=causes, duration=durations), stratify="cause", balance="duration", bins=4)
    assert np.bincount(causes[result.indices("test")]).tolist() == [50, 25, 20, 2, 2, 1]
    assert list(result.manifest["bins"]) == ["duration"]


def test_bins_applies_to_the_only_numeric_column_however_few_its_values():
    data_path = table(rating=list(range(10)) * 8, kind=["a"] * 40 + ["b"] * 40)
    assert get_bin_edges(ds.split(data_path, stratify=["rating", "kind"], bins=2), "rating") == [0, 4, 9]


def test_bins_stops_if_every_numeric_column_has_few_values():
    data_path = table(rating=list(range(10)) * 8, cause=list(range(4)) * 20)
    refused("--bins has no effect", data_path, stratify="rating", balance="cause", bins=2)


def test_integer_quantity_with_mostly_rare_values_gets_ten_bins():
    prices = 100 * np.random.default_rng(0).lognormal(6, 0.8, 3000).astype(int)
    result = ds.split(table(price=prices), stratify="price")
    assert len(result.manifest["classes"]) == 10
    assert not result.warnings


@pytest.mark.parametrize("rows_per_class", [2, 30])
def test_many_integer_classes_of_several_rows_stay_classes(rows_per_class):
    result = ds.split(table(species=list(range(50)) * rows_per_class), stratify="species", test=0.5)
    assert len(result.manifest["classes"]) == 50
    assert "many-classes" in warned(result)

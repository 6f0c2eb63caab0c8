"""Which stored key `apply --on` follows."""

import numpy as np
import pytest
from helpers import parts, table

import dataset_split as ds


def assert_rows_follow(result, source, source_rows):
    """Assert that row i of `result` is in the part that `source` gives to its row `source_rows[i]`."""
    for name, rows in parts(source).items():
        assert parts(result)[name] == np.flatnonzero(np.isin(source_rows, rows)).tolist()


@pytest.mark.parametrize("unknown_buyers", [[], [99]])
def test_on_follows_column_that_is_both_id_and_group(unknown_buyers):
    source = ds.split(table("users.csv", user=range(12)), id="user", group="user", out="users")
    buyers = [*range(12), 3, 5, *unknown_buyers]
    result = ds.apply("users", table(buyer=buyers), on="buyer", unknown="unused")
    assert_rows_follow(result, source, buyers)


@pytest.mark.parametrize("missing_buyers", [[], [""]])
def test_on_follows_key_that_contains_all_values(missing_buyers):
    source = ds.split(table("users.csv", town=np.arange(12) // 3), id="n", group="town", out="users")
    result = ds.apply("users", table(buyer=[*range(12), *missing_buyers]), on="buyer", unknown="unused")
    assert_rows_follow(result, source, range(12))


def test_on_follows_keys_that_assign_same_parts():
    source = ds.split(table("users.csv", account=range(12)), id="n", group="account", out="users")
    assert_rows_follow(ds.apply("users", table(buyer=range(12)), on="buyer"), source, range(12))


def test_on_rejects_keys_that_assign_different_parts():
    ds.split(table("users.csv", account=np.roll(range(12), 1)), id="n", group="account", out="users")
    with pytest.raises(ds.DataError, match="'n', 'account', which assign different parts"):
        ds.apply("users", table(buyer=range(12)), on="buyer")


def test_on_follows_derived_key_that_shadows_column():
    source = ds.split(table("users.csv", account=np.roll(range(12), 1)), id="n", group="account", out="users")
    buyers = list(reversed(range(12)))
    result = ds.apply("users", table(buyer=buyers), key="n=buyer:(.*)", on="n", out="out")
    assert_rows_follow(result, source, buyers)
    assert "groups" in ds.verify("out")

"""Related tables."""

import numpy as np
import pandas as pd
import pytest
from helpers import parts, run_cli, table

import dataset_split as ds

RNG = np.random.default_rng(0)
USERS, ORDERS = RNG.integers(0, 40, 200), RNG.integers(0, 200, 600)


@pytest.fixture(autouse=True)
def shop(scratch):
    table("users.csv", user=[f"U{n}" for n in range(40)], town=np.arange(40) // 4)
    table("orders.csv", order=range(200), buyer=[f"U{n}" for n in USERS])
    table("items.csv", order=ORDERS * 1.0)


@pytest.mark.parametrize("first", ["holdout users.csv --id user", "kfold users.csv -k 2 --test 8 --group user"])
def test_users_orders_items(first):
    run_cli(f"{first} -o users")
    run_cli("apply users orders.csv --on buyer --id order -o orders")
    run_cli("apply orders items.csv --on order -o items")
    users, orders, items = (parts(ds.load(name)) for name in ("users", "orders", "items"))
    for name, rows in users.items():
        assert orders[name] == np.flatnonzero(np.isin(USERS, rows)).tolist()
        assert items[name] == np.flatnonzero(np.isin(USERS[ORDERS], rows)).tolist()
    assert "groups" in ds.verify("orders", "orders.csv") and ds.verify("items")


def test_orphans_and_keys_that_cannot_be_told_apart():
    ds.split("users.csv", id="n", group="town", out="users")
    data = pd.DataFrame({"town": [*range(10), 77, None], "x": range(12)})
    with pytest.raises(ds.DataError, match=r"2 of 12 rows .* --unknown unused"):
        ds.apply("users", data, on="town")
    result = ds.apply("users", data, on="town", unknown="unused", out="out")
    assert result.manifest["splits"][0]["unused"] == 2 and ds.verify("out")
    assert set(result.read("test").town) == set(ds.load("users").read("test").town)
    with pytest.raises(ds.DataError, match="several of the split's keys"):
        ds.apply("users", data[:10], on="x")
    with pytest.raises(ds.DataError, match="--on"):
        ds.apply("users", "orders.csv", id="order")


def test_a_key_on_two_sides_cannot_be_followed():
    ds.split("orders.csv", out="orders")
    with pytest.raises(ds.DataError, match="separates rows of one 'buyer'"):
        ds.apply("orders", pd.DataFrame({"buyer": ["U1", "U2"]}), on="buyer")

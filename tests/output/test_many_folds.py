"""Plans with so many folds that they are made, described and stored in batches."""

import json
import pickle
from collections import Counter

from helpers import dsplit, manifest, table

import dataset_split as ds


def test_a_manifest_of_many_folds_is_whole():
    data = table(label=["a", "b", "c"] * 70)
    done = dsplit(f"lpo {data} -p 2 --test 6 --label label --emit indices -o out --json")
    written = manifest()
    assert json.loads(done.stdout) == written and "20,703 more splits" in done.stderr
    assert [split["name"] for split in written["splits"]] == ["main", *(f"fold_{n:05}" for n in range(20_706))]
    assert all(
        sum(s["count"] for s in fold["parts"]["valid"]["classes"].values()) == 2 for fold in written["splits"][1:]
    )
    assert ds.verify("out", data)

    result = ds.split(data, "lpo", p=2, test=6, label="label", emit="indices", out="out")
    assert result.status == "up to date"
    # The last three folds hold out each pair of the last three rows.
    loaded, last = ds.load("out"), [f"fold_{number}/valid" for number in (20_703, 20_704, 20_705)]
    assert sorted(Counter(row for name in last for row in loaded.indices(name)).values()) == [2, 2, 2]
    for name in (*last, "fold_600/train", "test"):
        assert result.indices(name).tolist() == loaded.indices(name).tolist()


def test_folds_made_on_demand_with_index_lists_and_unused_rows():
    result = ds.split(table(x=range(601)), "loo", pin="unused:x=0", emit="indices", out="out")
    folds = manifest()["splits"]
    assert [fold["parts"]["valid"]["indices"] for fold in folds] == [[row] for row in range(1, 601)]
    assert {fold["unused"] for fold in folds} == {1} and result.get_n_splits() == 600
    assert pickle.loads(pickle.dumps(result)).indices("fold_599/valid").tolist() == [600]

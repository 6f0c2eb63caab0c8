"""The remark about a sorted train part, and the warnings about rare and absent classes."""

import pytest
from helpers import table, warned, write
from in_process import run_successfully

import dataset_split as ds

SORTED_REMARK = "Train is sorted by class"


@pytest.fixture
def sorted_csv():
    return table(y="a" * 8 + "b" * 8)


def test_sorted_train_is_remark_that_passes_strict(sorted_csv):
    output = run_successfully(f"holdout {sorted_csv} --stratify y --strict")
    assert SORTED_REMARK in output
    assert "Warning" not in output


@pytest.mark.parametrize(
    "command",
    [
        "holdout --quiet",
        "holdout --allow sorted-train",
        "holdout --shuffle-rows",
        "holdout --time n",
        "holdout --shards",
        "holdout --emit column",
        "kfold --link hard",
    ],
)
def test_sorted_train_remark_is_omitted(sorted_csv, command):
    assert SORTED_REMARK not in run_successfully(f"{command} {sorted_csv} --label y")


def test_sorted_train_remark_is_omitted_by_apply(sorted_csv):
    ds.split(sorted_csv, stratify="y", out="stored")
    assert SORTED_REMARK not in run_successfully(f"apply stored {sorted_csv}")


@pytest.mark.parametrize("emit", ["files", "lists"])
def test_sorted_train_remark_is_omitted_for_directory(emit):
    for index in range(16):
        write(f"content {index}", f"images/{'ab'[index % 2]}/{index}.jpg")
    assert SORTED_REMARK not in run_successfully(f"holdout images --stratify folder --strict --emit {emit}")


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("holdout", {"stratify": "y"}),
        ("three-way", {"stratify": "y"}),
        ("shuffle-split", {"stratify": "y"}),
        ("kfold", {"stratify": "y", "test": 0.2, "folds": 2}),
        ("holdout", {"test_stratify": "y", "label": "parity"}),
        ("holdout", {"stratify": "y", "pin": "unused:n=0"}),
    ],
)
def test_one_row_class_gives_single_warning(strategy, options):
    data = table(y="ab" * 20 + "c", parity=[index // 2 % 2 for index in range(41)])
    result = ds.split(data, strategy, strict=True, allow="rare-class", **options)
    assert [code for code, _ in result.warnings] == ["rare-class"]


def test_rare_classes_of_several_parts_share_one_warning():
    result = ds.split(table(y="ab" * 20 + "cdd"), "three-way", stratify="y", test=0.5, valid=0.2)
    (message,) = [message for code, message in result.warnings if code == "rare-class"]
    assert message.endswith("'c', 'd'.")


def test_class_absent_reports_only_other_classes():
    message = warned(ds.split(table(y="a" * 97 + "bbc"), stratify="y", test=0.1))["class-absent"]
    assert "'b'" in message
    assert "'c'" not in message


def test_class_absent_reports_same_name_in_other_column():
    labels = "ab" * 20 + "c"
    result = ds.split(table(y=labels, other=labels), stratify="y", label="other")
    assert "'c' from test" in warned(result)["class-absent"]

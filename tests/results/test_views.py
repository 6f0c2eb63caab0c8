"""show in an 80-column terminal, and report in a real browser."""

import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import SALES, VISITS, dsplit, manifest, run_cli, table, write

import dataset_split as ds

NASTY = ["<script>document.title='x'</script>", "[bold]a[/bold]", "\x1b[31m&amp;"]


def shown():
    lines = dsplit("show out", env={**os.environ, "COLUMNS": "80"}).stdout.decode().splitlines()
    assert max(map(len, lines)) <= 80 and not any("\x1b" in line for line in lines)
    return lines, dict(line.split() for line in lines[lines.index("Folds") + 1 :] if line.startswith(("fold", "main")))


def test_show_five_folds():
    ds.split(table(y=NASTY * 100), "kfold", test=0.2, stratify="y", out="out")
    lines, lanes = shown()
    assert len(lanes) == 6 and [lane.index("V") for lane in list(lanes.values())[1:]] == sorted(
        {lane.index("V") for lane in list(lanes.values())[1:]}
    )
    assert all(lane.endswith("T" * 14) for lane in lanes.values())
    assert any(line.startswith("[bold]a[/bold]") and "33.3%  ####" in line for line in lines)


def test_show_ten_thousand_folds():
    ds.split(table(rows=10_000), "loo", emit="indices", out="out")
    lines, lanes = shown()
    assert len(lines) < 50 and all(lane.count("V") == 1 for lane in lanes.values())
    assert lanes["fold_0000"][0] == lanes["fold_9999"][-1] == "V"


def test_a_report_stays_small_and_spares_other_files():
    ds.split(
        table(y=[f"{'<' * 200}{n % 900}" for n in range(40_000)]),
        "shuffle-split",
        repeats=40,
        stratify="y",
        emit="indices",
        out="out",
    )
    write("mine", "report.html")
    assert "--force" in run_cli("report out", 1).stderr
    run_cli("report out --force")
    assert 10_000 < os.path.getsize("report.html") < 1_000_000


@pytest.mark.skipif(
    not os.environ.get("CI") and not shutil.which("chromedriver"), reason="needs chromium and chromedriver"
)
def test_the_report_in_a_browser():
    from selenium import webdriver

    dates = [line.split(",")[1] for line in SALES.read_text().splitlines()[1:181]]
    data = table(t=dates, y=NASTY * 60, g=[n // 7 for n in range(180)])
    ds.split(data, "time-series", time="t", label="y", group="g", test="2d", out="out")
    run_cli("report out -o page.html")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    for flag in [*quiet, "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get(Path("page.html").resolve().as_uri())
        titles = [heading.text for heading in browser.find_elements("tag name", "h2")]
        classes = ["Class proportions by part", "Class proportions by group"]
        assert titles == ["Fold map", *classes, "Group sizes", "Time line", "Warnings", "Parts"]
        assert NASTY[0] in browser.find_element("tag name", "body").text and browser.title.startswith("time-series")
        assert not browser.find_elements("css selector", "script, [src], [href]")
        assert all(shape.size["width"] > 0 for shape in browser.find_elements("css selector", "rect.valid"))
        assert len(browser.find_elements("css selector", "rect.valid")) == 10


def test_time_splits_are_drawn_in_time_order():
    ds.split(SALES, "kfold", folds=3, time="date", embargo="9d", out="out")
    shown = dsplit("show out").stdout.decode()
    assert re.search(r"fold_1 +=+V+\.+=+\n", shown) and "time order" in shown


def test_outer_folds_whole_bin_names_and_shares_by_group():
    ds.split(VISITS, "kfold", inner=4, stratify="cost", bins=2, group="patient", emit="indices", out="out")
    shown = dsplit("show out", env=os.environ | {"COLUMNS": "110"}).stdout.decode()
    assert all(f"fold_{n}/valid" in shown and re.search(rf"fold_{n}  +[=V]", shown) for n in range(5))
    assert all(shown.count(name) == 2 for name in manifest()["classes"]) and re.search(r"\d% \(\d+%\)", shown)

"""Datasets of files: folders, their labels, and tables that name them."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from helpers import PUBLIC, dsplit, needs_public_data, picture, refused, run_cli, snapshot, table, write

import dataset_split as ds
from dataset_split.runtime import storage


@pytest.fixture(autouse=True)
def images(scratch):
    for n in range(24):
        write(f"image {n}", f"images/{'cat' if n % 3 else 'dog'}/p{n // 2}_{n}.jpg")


def held(part, out="out"):
    return {name: data for name, data in snapshot(f"{out}/{part}").items() if not Path(name).name.startswith(".")}


def test_a_folder_of_classes():
    before = snapshot("images")
    for name in (".DS_Store", "cat/Thumbs.db", ".git/x.jpg", "README.md", "labels.csv"):
        write("x", f"images/{name}")
    assert "labels.csv" in dsplit("holdout images --stratify folder").stderr
    train, test = (held(part, "images_split") for part in ("train", "test"))
    assert train | test == before and Counter(name[:3] for name in test) == {"cat": 4, "dog": 2}
    assert "up to date" in dsplit("holdout images --stratify folder").stderr
    assert "the input" in ds.verify("images_split", "images")
    assert set(ds.load("images_split").read("test").path) == set(test)
    assert not ds.audit("images_split/train", "images_split/test").leak


def test_stems_copies_and_odd_names():
    odd = ["a b", "猫", "new\nline", os.fsdecode(b"caf\xe9"), "-x", "scan.001", "scan.002"]
    for name in odd:
        for suffix in (".jpg", ".xml", ".jpg.json"):
            write(os.fsencode(name + suffix), f"images/cat/{name}{suffix}")
    for n in range(8):
        write(f"image {n}", f"images/dog/again{n}.png")
    result = ds.split("images", test=0.5, out="out")
    train, test = held("train"), held("test")
    assert result.manifest["rows"] == 39 and train | test == snapshot("images")
    assert not set(train.values()) & set(test.values()) and result.manifest["copies"]["rows"] == 16
    assert all(
        (f"cat/{name}.jpg" in test) == (f"cat/{name}.xml" in test) == (f"cat/{name}.jpg.json" in test) for name in odd
    )
    assert "copies" in ds.verify("out", "images")
    ds.split("images", test=0.5, group_duplicates=False, out="apart")
    assert ds.audit("apart/train", "apart/test").leak


@pytest.mark.parametrize("link", ["hard", "symbolic"])
def test_links(link):
    os.symlink("p1_2.jpg", "images/cat/alias.jpg")
    run_cli(f"kfold images -k 2 --key 'who=name:(p\\d+|alias)' --group who --link {link} -o out")
    shutil.move("out", "moved")
    for file in Path("moved/fold_0/train").rglob("*.jpg"):
        assert file.samefile(Path("images", file.parent.name, file.name)) and file.is_symlink() == (link == "symbolic")
    before = snapshot("images")
    assert (
        "groups" in ds.verify("moved") and ds.split("images", out="moved", force=True) and snapshot("images") == before
    )


def test_what_cannot_be_read():
    os.symlink("..", "images/cat/up")
    refused("never ends", "images")
    os.unlink("images/cat/up")
    os.symlink("gone.jpg", "images/cat/link.jpg")
    refused("link.jpg is a link that leads nowhere", "images")
    os.unlink("images/cat/link.jpg")
    os.mkfifo("images/cat/pipe.jpg")
    refused("not a plain file", "images")


def test_an_output_inside_the_input():
    for status in ("written", "up to date"):
        result = ds.split("images", out="images/split")
        assert (result.status, result.manifest["rows"]) == (status, 24)
    for data, out in (("images", "images"), ("images", "images/cat"), ("images/split/train", "images/split")):
        with pytest.raises(ds.DataError, match="Choose an"):
            ds.split(data, out=out, force=True)
    assert ds.verify("images/split", "images")


def test_a_rerun_leaves_nothing_stale_and_deletes_nothing_else():
    ds.split("images", "three-way", out="out")
    write("mine", "out/train/.notes"), write("mine", "out/valid/labels.cache"), write("mine", "out/test/cat/new.jpg")
    with pytest.raises(ds.DataError, match=r"new\.jpg is not in the manifest"):
        ds.verify("out")
    before = snapshot()
    for options, message in (({}, "--force"), ({"force": True}, "never deletes")):
        with pytest.raises(ds.DataError, match=message):
            ds.split("images", out="out", seed=1, **options)
    assert snapshot() == before
    os.unlink("out/test/cat/new.jpg")
    ds.split("images", out="out", seed=1, force=True)
    ds.split("images", out="fresh", seed=1)
    assert snapshot() == snapshot("fresh") | {"train/.notes": b"mine", "valid/labels.cache": b"mine"}
    write("theirs", "other/train/cat/1.jpg")
    with pytest.raises(ds.DataError, match="never deletes"):
        ds.split("images", out="other", force=True)
    ds.split(table(rows=9), out="fresh", force=True)
    assert sorted(os.listdir("fresh")) == [".huggingface.yaml", "manifest.json", "test.csv", "train.csv"]


def test_a_failure_at_any_step_leaves_the_earlier_output(monkeypatch):
    ds.split("images", out="out")
    before, move = snapshot(), storage.Disk.move
    for step in range(99):
        steps = iter(range(99))
        monkeypatch.setattr(storage.Disk, "move", lambda *a, s=steps, at=step: open("/") if next(s) == at else move(*a))  # noqa: SIM115
        try:
            ds.split("images", "three-way", out="out", force=True)
            break
        except ds.DataError:
            assert snapshot() == before
    assert step > 8 and ds.verify("out")


def test_verify_names_the_file():
    ds.split("images", out="out")
    first, second, third = sorted(Path("out/train").rglob("*.jpg"))[:3]
    first.write_bytes(first.read_bytes().upper()), second.unlink(), third.unlink()
    third.symlink_to(Path("images", *third.parts[-2:]).absolute())
    said = run_cli("verify out", 1).stderr
    assert f"{first.name} has changed" in said and f"{second.name} is missing" in said and third.name in said


@pytest.mark.parametrize("first", [{}, {"id": "path"}])
def test_extend(first):
    ds.split("images", stratify="folder", out="out", **first)
    before = held("test")
    for n in range(8):
        write(f"new {n}", f"images/cat/a{n}.jpg")
    ds.split("images", stratify="folder", id="path", extend="out", out="out")
    assert before.items() < held("test").items() and len(held("test")) == 8 and ds.verify("out", "images")


def test_a_copy_that_cannot_fit_is_refused_before_any_file_is_read():
    with open("images/cat/huge.mp4", "wb") as sparse:
        sparse.truncate(shutil.disk_usage(".").free + (1 << 40))
    refused("--link", "images")
    os.unlink("images/cat/huge.mp4")


def test_yolo_labels():
    for n, image in enumerate(sorted(Path("images").rglob("*.jpg"))[1:]):
        write(
            "0 .5 .5 .1 .1\n" * (n % 5) + "1 .5 .5 .1 .1\n" * (n % 2),
            Path("labels", *image.parts[1:]).with_suffix(".txt"),
        )
    write("cat\ndog\n", "labels/classes.txt")
    said = run_cli("holdout images --with labels --multilabel classes -o out").stderr
    assert "1 row of images" in said and "Passed over 1 file" in said
    # Ultralytics finds a label by changing the last /images/ to /labels/, and the extension to .txt.
    found = {"/labels/".join(str(p).rsplit("/images/", 1))[:-3] + "txt" for p in Path("out").rglob("*.jpg")}
    assert set(map(str, Path("out").rglob("*.txt"))) < found and held("train/labels") | held("test/labels")
    boxes = Counter(line[:1] for text in held("test/labels").values() for line in text.splitlines())
    assert abs(boxes[b"0"] - 43 / 4) < 1 and abs(boxes[b"1"] - 11 / 4) < 1
    assert "class proportions" in ds.verify("out", "images", "labels")
    write("cat 1 2 3 4", "labels/dog/p0_0.txt")
    refused("p0_0.txt: line 1 is not a YOLO box", "images", with_="labels", multilabel="classes")


def test_a_table_that_names_files():
    names = sorted(snapshot("images")) * 2
    table("images/list.csv", file=names, box=range(48))
    result = ds.split("images/list.csv", files="file", out="out")
    assert set(held("test")) == set(result.read("test").file) and not held("test").keys() & held("train").keys()
    assert "the input" in ds.verify("out", "images/list.csv")
    os.symlink("../data.csv", "images/link.jpg")
    for name, problem in (
        ("cat/none.jpg", "is not a file"),
        ("../data.csv", "leads out"),
        ("link.jpg", "leads out"),
        ("/etc/passwd", "leads out"),
        ("", "is not a file"),
    ):
        refused(f"data row 3 .* {problem}", table(image=[*names[:2], name]), files="image", files_root="images")


@pytest.mark.parametrize("strategy", ["holdout", "bootstrap"])
def test_lists_and_tables_of_files(strategy):
    result = ds.split("images", strategy, stratify="folder", emit="lists", out="out")
    lists = [Path(f"out/{name}.txt").read_text().splitlines() for name in result.parts]
    assert {line for each in lists for line in each} == set(map(str, Path("images").rglob("*.jpg")))
    assert "the input" in ds.verify("out", "images") and "class proportions" not in ds.verify("out")
    ds.split("images", strategy, stratify="folder", to="csv", out="table")
    assert ["images/" + path for path in ds.load("table").read(result.parts[1]).path] == lists[1]
    assert ds.verify("table", "images")


@pytest.mark.parametrize(
    "options", [{"shards": True}, {"shuffle_rows": True}, {"link": "hard", "to": "csv"}, {"sep": ","}]
)
def test_options_that_do_not_fit(options):
    refused("no (effect|meaning)", "images", kind=ds.UsageError, **options)


def test_documents_and_tables_as_files():
    for n in range(4):
        write(f"a,b\n{n},2\n3,4\n", f"tables/{n}.csv"), write(f"text {n}", f"texts/pos/{n}.txt")
    assert [
        ds.split(*a, **k).manifest["rows"] for *a, k in (("tables", {}), ("tables", {"format": "files"}), ("texts", {}))
    ] == [8, 4, 4]
    assert ds.inspect("texts", label="folder")["findings"] == [] == ds.inspect("texts")["findings"]


def altered(image, folder, stem):
    image.resize((image.width // 2, image.height // 3)).save(f"{folder}/{stem}-small.png")
    image.save(f"{folder}/{stem}-poor.jpg", quality=30)


def assert_only_twins_are_joined(folder, count):
    result = ds.split(folder, near_duplicates="file", out="out")
    assert result.manifest["copies"] == {"rows": 3 * count, "sets": count, "separated": 0}
    assert set(Counter(name.partition("-")[0].partition(".")[0] for name in held("test")).values()) == {3}
    assert "near-duplicates" in ds.verify("out")


def test_near_duplicate_images():
    os.mkdir("photos")
    for n in range(12):
        picture(n).save(f"photos/{n}.png"), altered(picture(n), "photos", n)
    assert_only_twins_are_joined("photos", 12)
    ds.split("photos", out="apart")
    assert "-small.png" in run_cli("audit apart/train apart/test --near-duplicates file", 1).stdout.decode()
    refused("cannot be read as an image", "images", near_duplicates="file")


@needs_public_data
def test_blood_cells():
    from PIL import Image

    cells = PUBLIC / "kinds/bccd"
    result = ds.split(cells / "images", "three-way", with_=cells / "annotations", multilabel="classes", out="cells")
    shares = {}
    for name in (*result.parts, ""):
        text = b"".join(data for file, data in snapshot(f"cells/{name}").items() if file.endswith(".xml"))
        shares[name] = [text.count(b">%s<" % cell) / text.count(b"<object>") for cell in (b"RBC", b"WBC", b"Platelets")]
    assert all(each == pytest.approx(shares[""], abs=0.01) for each in shares.values())
    for path in Path(shutil.copytree(cells / "images", "photos")).glob("*_?????.jpg"):
        altered(Image.open(path), "photos", path.stem)
    assert_only_twins_are_joined("photos", 60)


def test_the_files_of_the_input_are_never_replaced():
    ds.split("images", out="out")
    ds.split("out/train", link="symbolic", out="links")
    table(image=[f"train/{name}" for name in held("train")])
    before = snapshot()
    for data, options in (("links/train", {}), ("data.csv", {"files": "image", "files_root": "out"})):
        with pytest.raises(ds.DataError, match="holds the input"):
            ds.split(data, out="out", force=True, link="symbolic", **options)
    assert snapshot() == before


def test_any_image_of_a_row_can_be_a_copy():
    for n, path in enumerate(sorted(Path("images/dog").iterdir())):
        shutil.copy(path, sorted(Path("images/cat").glob("*.jpg"))[n].with_suffix(".png"))
    assert ds.split("images", out="out").manifest["copies"] == {"rows": 16, "sets": 8, "separated": 0}
    refused("--to csv", "images", kind=ds.UsageError, emit="column")


@pytest.mark.parametrize(("call", "path"), [("open", "images/cat/p0_1.jpg"), ("scandir", "images/dog/")])
def test_what_may_not_be_read_is_named(call, path, monkeypatch):
    real = getattr(os, call)

    def guarded(name, *more, **options):
        if name == path.encode():
            raise PermissionError(13, "Permission denied", name)
        return real(name, *more, **options)

    monkeypatch.setattr(os, call, guarded)
    refused(f"^{path}: Permission denied", "images")

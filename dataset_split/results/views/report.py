"""report: one HTML page with no scripts and nothing to fetch. Every list is capped, which bounds its size."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

import numpy as np

from dataset_split.model import Plan, path_of
from dataset_split.model.manifest import Manifest, Part, Shares
from dataset_split.results.views.diagram import compared_parts
from dataset_split.results.views.foldmap import ROLES, chosen_splits, evenly, fold_map, role_names, role_of, roles_in
from dataset_split.results.views.summary import commonest, heading, part_rows, shown_shares
from dataset_split.results.views.text import class_name, visible
from dataset_split.util import counted

_PAGE = files(__package__).joinpath("report.html").read_text("utf-8")
OPENING = "\n".join(_PAGE.splitlines()[:2])  # by which an earlier report is known
_MOST_SPLITS, _MOST_CLASSES, _CELLS = 24, 30, 240
_MOST_MAPS, _MOST_POINTS = 6, 2000
_BY_GROUP = "Each group counts once, for its commonest class."


def _text(text: object, most: int = 80) -> str:
    text = str(text)
    return escape(visible(text[:most]) + ("..." if len(text) > most else ""))


def _section(title: str, body: str, note: str = "") -> str:
    return f'<h2>{title}</h2><section>{body}</section><p class="note">{note}</p>' if body else ""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Rows hold finished cells."""
    head = "".join(f"<th>{_text(title, 60).replace('/', '/<br>')}</th>" for title in headings)
    return f"<table><tr>{head}</tr>{''.join('<tr>' + ''.join(row) + '</tr>' for row in rows)}</table>"


def _cell(text: object) -> str:
    return f"<td>{_text(text)}</td>"


def _lanes(lanes: Iterable[tuple[str, Iterable[tuple[float, float, str]], str]], width: float) -> str:
    """Each lane is a name, spans (start, length, role) and a remark."""
    rows = []
    for name, spans, remark in lanes:
        shapes = "".join(f'<rect x="{x:.4g}" width="{w:.4g}" height="1" class="{role}"/>' for x, w, role in spans)
        picture = f'<svg viewBox="0 0 {width} 1" preserveAspectRatio="none" shape-rendering="crispEdges">{shapes}</svg>'
        rows.append(f"<tr>{_cell(name)}<td>{picture}</td>{_cell(remark) if remark else ''}</tr>")
    return f'<table class="lanes">{"".join(rows)}</table>'


def _legend(plan: Plan) -> str:
    named = list(zip(ROLES, role_names(plan), strict=True))
    return " ".join(
        f'<span class="{role}">&#9632;</span> {_text(name)}' for role, name in (*named[1:], named[0]) if name
    )


def _fold_map(manifest: Manifest, plan: Plan) -> str:
    drawn = fold_map(plan, manifest.timeline, _CELLS, _MOST_SPLITS)
    lanes = []
    for name, cells in zip(drawn.names, drawn.cells, strict=True):
        runs = [(role, [place for place, _ in run]) for role, run in groupby(enumerate(cells), lambda cell: cell[1])]
        lanes.append((name, [(run[0], len(run), ROLES[role]) for role, run in runs], ""))
    return _section("Fold map", _lanes(lanes, len(drawn.cells[0])), f"{_legend(plan)}. {drawn.caption}")


def _sizes(manifest: Manifest) -> str:
    headings, rows, _ = part_rows(manifest, _MOST_SPLITS)
    note = f"{_MOST_SPLITS} of {len(manifest.splits):,} splits." if len(manifest.splits) > _MOST_SPLITS else ""
    return _section("Parts", _table(headings, (list(map(_cell, row)) for row in rows)), note)


def _classes(manifest: Manifest, title: str, shown: Callable[[Manifest | Part], Shares], note: str = "") -> str:
    parts, total = compared_parts(manifest, 10, shown), len(shown(manifest))
    names = commonest(manifest, _MOST_CLASSES) if total else []
    shares = [[each[name].proportion if name in each else 0.0 for each in parts.values()] for name in names]
    largest = max(map(max, shares), default=0) or 1
    rows = [
        [_cell(class_name(name)), *(f'<td class="bar" style="--w:{p / largest:.0%}">{p:.1%}</td>' for p in row)]
        for name, row in zip(names, shares, strict=True)
    ]
    note += f" The largest {len(names)} of {total:,} classes." if total > len(names) else ""
    return _section(title, _table(["class", *parts], rows) if rows else "", note)


def _maps(manifest: Manifest, plan: Plan) -> str:
    if manifest.map is None:
        return ""
    points = zip(manifest.map.rows[:_MOST_POINTS], manifest.map.x, manifest.map.y, strict=False)
    rows, x, y = np.array([point for point in points if point[0] < manifest.rows], np.int64).reshape(-1, 3).T
    figures, box = [], f"-12 -12 {x.max(initial=0) + 24} {y.max(initial=0) + 24}"
    for split in (plan.splits[number] for number in evenly(len(plan.splits), _MOST_MAPS)):
        roles, paths = roles_in(plan, split)[rows], []
        for number, role in enumerate(ROLES):  # a line of no length, with round ends, is the shortest way to say a dot
            dots = "".join(f"M{a} {b}h0" for a, b in zip(x[roles == number], y[roles == number], strict=True))
            paths += [f'<path class="{role}" d="{dots}"/>'] if dots else []
        picture = f'<svg viewBox="{box}">{"".join(paths)}</svg>'
        figures.append(f"<figure>{picture}<figcaption>{_text(split.name)}</figcaption></figure>")
    sampled = f" {len(rows):,} of {manifest.rows:,} rows are shown." if len(rows) < manifest.rows else ""
    return _section("Map", f'<div class="maps">{"".join(figures)}</div>', f"{_legend(plan)}.{sampled}")


def _group_sizes(manifest: Manifest) -> str:
    buckets = manifest.group_sizes[:64]
    most = max((bucket.groups for bucket in buckets), default=0) or 1
    lanes = []
    for b in buckets:
        name = counted(b.least, "row") if b.least == b.most else f"{b.least:,} to {b.most:,} rows"
        lanes.append((name, [(0.0, 100 * b.groups / most, "train")], f"{b.groups:,}"))
    return _section("Group sizes", _lanes(lanes, 100) if lanes else "", "How many groups have each number of rows.")


def _time_line(manifest: Manifest) -> str:
    def place(time: str | float) -> float:
        return float(np.datetime64(time.removesuffix("Z"), "ms").astype(np.int64)) if isinstance(time, str) else time

    splits = [
        manifest.splits[number] for number in chosen_splits([split.name for split in manifest.splits], _MOST_SPLITS)
    ]
    spans = [
        (path_of(s.name, n), ROLES[role_of(n)], p.time)
        for s in splits
        for n, p in s.parts.items()
        if p.time and n != "train_valid"
    ]
    if not spans:
        return ""
    first = min(place(span.first) for *_, span in spans)
    scale = 99.5 / (max(place(span.last) for *_, span in spans) - first or 1)
    lanes = []
    for path, name, span in spans:
        start, length = place(span.first) - first, place(span.last) - place(span.first)
        lanes.append((path, [(start * scale, length * scale + 0.5, name)], f"{span.first} to {span.last}"))
    return _section("Time line", _lanes(lanes, 100), "From each part's oldest row to its newest.")


def render_report(manifest: Manifest, plan: Plan) -> str:
    """The whole page. All text from the data is escaped."""
    title = _text(heading(manifest), 300)
    spelled = {name: " and ".join(map(str, v)) if isinstance(v, list) else v for name, v in manifest.parameters.items()}
    options = ", ".join(f"{_text(name)} = {_text(value, 200)}" for name, value in list(spelled.items())[:70])
    notices = [f"<b>{_text(notice.code)}</b>: {_text(notice.message, 1000)}" for notice in manifest.warnings[:40]]
    notices += [_text(remark, 500) for remark in manifest.remarks[:20]]
    warnings = f"<ul>{''.join(f'<li>{notice}</li>' for notice in notices)}</ul>" if notices else "<p>None.</p>"
    pictures = (
        _fold_map(manifest, plan)
        + _maps(manifest, plan)
        + _classes(manifest, "Class proportions by part", shown_shares)
    )
    pictures += _classes(manifest, "Class proportions by group", lambda holder: holder.group_classes, _BY_GROUP)
    pictures += _group_sizes(manifest) + _time_line(manifest)
    sections = pictures + _section("Warnings", warnings) + _sizes(manifest)
    return Template(_PAGE).substitute(title=title, options=options, sections=sections)

"""Hints that are validated before they are printed, so that the advised command is accepted."""

from collections.abc import Collection, Mapping
from copy import replace
from itertools import combinations
from typing import Any

from dataset_split.options.declarations import OPTIONS, Request
from dataset_split.options.registry import DEFAULT_STRATEGY, STRATEGIES
from dataset_split.options.spelling import arguments, typed
from dataset_split.options.validation import check_request, get_walk_forward_name, parse_options
from dataset_split.util import UsageError


def _is_accepted(request: Request, strategy: str, kept: Collection[str], added: Mapping[str, Any]) -> bool:
    """Return whether `strategy` accepts the `added` options together with the options of `request` named in `kept`."""
    entry = STRATEGIES[strategy]
    if not entry.options.issuperset(kept):
        return False
    kept_values = {name: getattr(request, name) for name in kept if name not in added}
    if strategy == request.strategy:
        kept_values["extra"] = request.extra
    try:
        parsed = parse_options(added, entry.options, strategy)
        check_request(replace(parsed, given=parsed.given.union(kept), **kept_values))
    except UsageError:
        return False
    return True


def accepts_options(request: Request, added: Mapping[str, Any]) -> bool:
    """Return whether the command of `request` is still valid with the `added` options."""
    return _is_accepted(request, request.strategy, request.given, added)


def _find_compatible_options(
    request: Request, strategy: str, added: Mapping[str, Any], excluded: Collection[str]
) -> set[str] | None:
    """Return a maximal subset of the options of `request`, without `excluded`, that `strategy` accepts with `added`.

    Returns None if `strategy` rejects `added` even with only its required options.
    """
    candidates = request.given.difference(excluded)
    if _is_accepted(request, strategy, candidates, added):
        return set(candidates)
    kept = set(candidates.intersection(STRATEGIES[strategy].required))
    if not _is_accepted(request, strategy, kept, added):
        return None
    while True:
        remaining = sorted(candidates - kept)
        # Pairs are tried too, because options such as --coords and --block require each other.
        for names in (*combinations(remaining, 1), *combinations(remaining, 2)):
            if _is_accepted(request, strategy, kept.union(names), added):
                kept.update(names)
                break
        else:
            return kept


def format_advice(request: Request, added: Mapping[str, Any], excluded: Collection[str] = ()) -> str:
    """Return an instruction that turns `request` into a valid command with the `added` options and without `excluded`.

    Examples: "pass --group user", and "use time-series --time date without --stratify".
    """
    strategies = [request.strategy, get_walk_forward_name(), DEFAULT_STRATEGY]
    for strategy in strategies:
        if "time" in added and "embargo" in STRATEGIES[strategy].options:
            continue  # With --time, such a strategy makes purged folds, which still train on later rows.
        kept = _find_compatible_options(request, strategy, added, excluded)
        if kept is None:
            continue
        verb = "pass" if strategy == request.strategy else f"use {strategy}"
        advice = f"{verb} {typed(arguments(added))}"
        if removed := sorted(request.given - kept):
            advice += " without " + ", ".join(OPTIONS[name].flag for name in removed)
        return advice
    raise AssertionError(f"No strategy accepts {added}.")


def _get_extend_options(request: Request) -> dict[str, str]:
    """Return the options, with placeholders as values, that `request` lacks to extend an earlier split."""
    if request.id or request.id_row:
        return {"extend": "DIR"}
    return {"extend": "DIR", "id": "COL"}


def format_extend_hint(request: Request) -> str:
    """Return a sentence on how to add rows to the split that `request` made, or "" if it cannot be extended."""
    added = _get_extend_options(request)
    if request.on or "unused" in request.pinned_parts or not accepts_options(request, added):
        return ""
    return f"To add rows to the split, run {request.strategy} again with {typed(arguments(added))}."


def format_stability_hint(request: Request) -> str:
    """Return a sentence that names the options with which `request` keeps rows in their parts, or "" if none does."""
    alternatives = [
        added for added in ({"hash": "COL"}, _get_extend_options(request)) if accepts_options(request, added)
    ]
    if not alternatives:
        return ""
    return f"{' or '.join(typed(arguments(added)) for added in alternatives)} keeps rows in their parts."

"""The look that every random split takes. It only warns, for only the user knows what the model will meet."""

from contextlib import suppress

from dataset_split.keys.facts import Facts
from dataset_split.leaks.entities import find_entities
from dataset_split.leaks.periods import find_periods
from dataset_split.leaks.sample import GLANCE, take_sample
from dataset_split.leaks.suspicion import Suspicion
from dataset_split.options.advice import format_advice
from dataset_split.options.declarations import Request
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.aligned import AlignedTables
from dataset_split.util import DataError, quoted

CODES = frozendict({"group": "likely-group", "time": "likely-time"})
_LEAST_ROWS = 17  # the detectors ask for more evidence than fewer rows can give
_RISKS = frozendict(
    {
        "group": "seems to name an entity, whose rows this split separates. If the model will meet new ones",
        "time": "orders data that drifts. To avoid training on the future",
    }
)


def _format_warning(suspicion: Suspicion, request: Request) -> str:
    """Return the message for `suspicion`, with a hint that is valid for `request`."""
    excluded = ["extend"]  # An extension must keep the keys of the earlier split.
    if suspicion.kind == "time" and request.links_shards:
        excluded.append("link")  # Folds in time order cannot share shards.
    return (
        f"Column {quoted(suspicion.columns[0])} {_RISKS[suspicion.kind]}, "
        f"{format_advice(request, suspicion.options, excluded)}. "
        f"See dsplit inspect, or --allow {CODES[suspicion.kind]}."
    )


def glance(inputs: AlignedTables, facts: Facts, request: Request, executor: Executor) -> list[tuple[str, str]]:
    """Return the code and message of a warning for the likeliest entity column, and for a time column.

    A detector whose code is in `request.allow` is skipped.
    """
    found, groups = [], facts.keys.groups
    kinds = {kind for kind, code in CODES.items() if code not in request.allow}
    with suppress(DataError):  # cells that cannot be parsed can still be carried
        if inputs.rows >= _LEAST_ROWS and kinds:
            sample = take_sample([inputs.tables], GLANCE, facts.label_column, request.na, executor)
            kept = None if groups is None else groups[sample.rows]
            found += find_entities(sample, facts.named_columns, kept)[:1] if "group" in kinds else []
            found += find_periods(sample, facts.named_columns) if "time" in kinds else []
    return [(CODES[suspicion.kind], _format_warning(suspicion, request)) for suspicion in found]

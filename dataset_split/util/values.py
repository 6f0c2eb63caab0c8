"""Typed values as text."""

from contextlib import suppress
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import arrow
from dataset_split.util.errors import DataError

_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=str)
_DUMPED_BYTES = 1 << 18  # at once, since they take many times that as Python objects


def as_text(values: pa.Array) -> pa.Array:
    """Every value spelled so that it can be read back. Nulls stay null."""
    values = arrow.plain(values)
    if values.type == arrow.TEXT:
        return values
    if _is_composite(values.type):
        return pc.if_else(values.is_valid(), _dumped(values), arrow.null(arrow.TEXT))
    try:
        return values.cast(arrow.TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"Values of type {values.type} cannot be kept as text. Use --to parquet.") from error


def as_key(values: pa.Array) -> pa.Array:
    """Return `values` of any type as key text: a typed 7.0 is "7", and a null or NaN is empty."""
    values = arrow.plain(values)
    kind = values.type
    if kind == arrow.BYTES:
        text = arrow.texts((value or b"").decode(errors="backslashreplace") for value in values.to_pylist())
    else:
        text = as_text(values)
    if pa.types.is_floating(kind):
        exponents = pc.match_substring(text, "e+").fill_null(arrow.scalar(False))
        spelled = arrow.texts(f"{Decimal(value):f}" for value in text.filter(exponents).to_pylist())
        text = pc.replace_substring_regex(pc.replace_with_mask(text, exponents, spelled), "^-?nan$|^-(0)$", r"\1")
    elif pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        text = pc.replace_substring_regex(text, r"(?:\.0+|(\.\d*?)0+)(Z?)$", r"\1\2")
    return text.fill_null(arrow.scalar("")) if text.null_count else text


def text_of(values: pa.Array) -> pa.Array | None:
    """Return `values` as key text, or None for binary values, such as images, and for types that have no text."""
    values = arrow.plain(values)
    with suppress(DataError):
        return None if "binary" in str(values.type) else as_key(values)
    return None


def as_json(values: pa.Array) -> pa.Array:
    """Each value as JSON text. NaN becomes null; an infinity raises DataError."""
    values = arrow.plain(values)
    kind, text = values.type, as_text(values)
    if pa.types.is_floating(kind):
        if pc.any(pc.is_inf(values)).as_py():
            raise DataError("JSON cannot hold an infinite number. Use --to csv or --to parquet.")
        text = pc.if_else(pc.is_nan(values), arrow.null(arrow.TEXT), text)
    elif not (
        _is_composite(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
    ):
        text = in_quotes(text) if _needs_no_escape(text) else _dumped(text)
    return text.fill_null(arrow.scalar("null"))


def in_quotes(text: pa.Array) -> pa.Array:
    """Each value between double quotes."""
    return pc.binary_join_element_wise(arrow.scalar('"'), text, arrow.scalar('"'), arrow.scalar(""))


def _is_composite(data_type: pa.DataType) -> bool:
    """Return whether values of `data_type` are formatted as JSON. An interval is [months, days, nanoseconds]."""
    return bool(pa.types.is_nested(data_type) or pa.types.is_interval(data_type))


def _needs_no_escape(text: pa.Array) -> bool:
    least = np.frombuffer(arrow.bytes_of(text), np.uint8).min(initial=255)
    return bool(least >= ord(" ")) and not arrow.holds(text, b'"\\')


def _dumped(values: pa.Array) -> pa.Array:
    step = max(1, len(values) * _DUMPED_BYTES // max(values.nbytes, 1))
    pieces = (arrow.to_python(values.slice(start, step)) for start in range(0, max(len(values), 1), step))
    return pa.concat_arrays([arrow.binaries(list(map(_JSON.encode, rows))) for rows in pieces]).view(arrow.TEXT)

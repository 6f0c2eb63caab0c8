"""What other tools store beside a schema, kept true when shards are joined or a column is added."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from dataset_split.formats.base import MismatchError
from dataset_split.util import listed

Metadata = dict[bytes, bytes]
ARROW_SCHEMA = b"ARROW:schema"
_SPARK, _GEO, _HUGGING_FACE = b"org.apache.spark.sql.parquet.row.metadata", b"geo", b"huggingface"
_DESCRIBE_COLUMNS = (ARROW_SCHEMA, _SPARK, _HUGGING_FACE, b"pandas")  # so the first shard's hold for all


def joined(one: Metadata, other: Metadata) -> Metadata:
    """Metadata that is true of the rows of both. Raises MismatchError where their values mean different things."""
    _require_same(_class_names(one), _class_names(other), "class names")
    ours, theirs = _parsed(one, _GEO, "columns"), _parsed(other, _GEO, "columns")
    meanings = [{name: _meaning(column) for name, column in each.items()} for each in (ours, theirs)]
    _require_same(meanings[0], meanings[1], "coordinate system")
    kept = {key: value for key, value in one.items() if key in _DESCRIBE_COLUMNS or other.get(key) == value}
    if ours and _GEO not in kept:
        for name, column in ours.items():
            kinds = [each.get("geometry_types") or [] for each in (column, theirs.get(name, {}))]
            column["geometry_types"] = sorted({*kinds[0], *kinds[1]}) if all(kinds) else []  # empty means any
            column.pop("bbox", None)
        kept[_GEO] = json.dumps({**json.loads(one[_GEO]), "columns": ours}).encode()
    return kept


def with_column(metadata: Metadata, name: str, kind: pa.DataType) -> Metadata:
    """Spark reads only the columns that its own stored schema lists."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        schema = json.loads(metadata[_SPARK])
        spark_type = "long" if pa.types.is_integer(kind) else "string"
        schema["fields"].append({"name": name, "type": spark_type, "nullable": True, "metadata": {}})
        return {**metadata, _SPARK: json.dumps(schema).encode()}
    return metadata


def _parsed(metadata: Metadata, key: bytes, *path: str) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        found = json.loads(metadata[key])
        for step in path:
            found = found[step]
        return {name: value for name, value in found.items() if isinstance(value, dict | list)}
    return {}


def _class_names(metadata: Metadata) -> dict[str, Any]:
    def names_in(feature: Any) -> list[Any]:
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            return [feature.get("names")]
        inner = feature.values() if isinstance(feature, dict) else feature if isinstance(feature, list) else ()
        return [names for each in inner for names in names_in(each)]

    return {name: names_in(feature) for name, feature in _parsed(metadata, _HUGGING_FACE, "info", "features").items()}


def _meaning(column: dict[str, Any]) -> Any:
    """A coordinate system is named by its id, where it has one, since libraries spell the rest differently."""
    crs = column.get("crs", {"id": {"authority": "OGC", "code": "CRS84"}})  # GeoParquet's default
    return crs.get("id", crs) if isinstance(crs, dict) else crs, column.get("encoding"), column.get("edges", "planar")


def _require_same(one: dict[str, Any], other: dict[str, Any], what: str) -> None:
    if names := [name for name in one if name in other and one[name] != other[name]]:
        raise MismatchError(f"the {what} of column {listed(names)}")

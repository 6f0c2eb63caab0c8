"""Migration of a manifest that an earlier release wrote, applied once when a split is loaded."""

from copy import replace
from typing import Any

from dataset_split.formats.names import CATALOG, FRAME_NAME, PIPE_FORMAT, Name
from dataset_split.model.manifest import Manifest
from dataset_split.options.parsers import SHIFTING_ENCODINGS

_FIRST_RELEASE = "0.1.0"


def migrate_manifest(manifest: Manifest) -> Manifest:
    """Return `manifest` with the explicit parameters under which this release reads its input as its writer did.

    Release 0.1.0 detected less, so what it assumed becomes explicit. A later manifest is returned unchanged.
    """
    if _FIRST_RELEASE not in (manifest.dsplit_version, manifest.read_as):
        return manifest

    parameters = _infer_read_parameters(manifest) | manifest.parameters
    if "hash" in parameters:
        parameters.setdefault("case", "keep")
    parameters["encoding"] = _migrate_encoding(parameters.get("encoding"))
    tables = [replace(table, encoding=_migrate_encoding(table.encoding)) for table in manifest.tables]
    return replace(manifest, parameters=parameters, tables=tables)


def _infer_read_parameters(manifest: Manifest) -> dict[str, Any]:
    """Return the input options that release 0.1.0 implied for the files of `manifest`."""
    files = [entry for entry in manifest.inputs if entry.path != FRAME_NAME]
    if not files:
        return {}

    parameters: dict[str, Any] = {"odd_rows": "keep", "header": True, "quotes": True}
    separators = {entry.separator for entry in files} - {None}
    if len(separators) == 1:
        parameters["sep"] = separators.pop()
    if sum(entry.empty_lines > 0 for entry in files) > 1 and "with" in manifest.parameters:
        parameters["empty_rows"] = "skip"  # 0.1.0 did not compare the positions of the empty lines
    preamble = files[0].preamble
    if manifest.parameters.get("header") is False and preamble and all(line.startswith("#") for line in preamble):
        parameters["skip_rows"] = len(preamble)

    formats = [manifest.parameters.get("format") or Name.of(entry.path).format or PIPE_FORMAT for entry in files]
    accepted_options = {option for name in formats if name in CATALOG for option in CATALOG[name].options}
    parameters = {option: value for option, value in parameters.items() if option in accepted_options}
    if not files[0].companion:
        parameters["format"] = formats[0]
    return parameters


def _migrate_encoding(encoding: str | None) -> str | None:
    """Return None for a stateful `encoding` such as ISO 2022, whose bytes release 0.1.0 read as ASCII."""
    return None if str(encoding).startswith(SHIFTING_ENCODINGS) else encoding

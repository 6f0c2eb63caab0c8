"""The content of chat and preference records: what the user said, without system prompts and responses."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.content import ContentType, Extractor, RecordContent
from dataset_split.util import arrow, loose, normalization
from dataset_split.util.integers import Ints, starts_of
from dataset_split.util.values import text_of

CHAT_COLUMNS = ("messages", "conversations", "conversation")
_PREFERENCE_COLUMNS = ("chosen", "rejected")
_PROMPT_COLUMNS = ("prompt", "question", "instruction", "input")
# These are also given to the model, so "Describe this image" is a different prompt for each image.
_ATTACHMENT_COLUMNS = ("image", "images", "audio", "audios", "video", "videos", "context", "document", "documents")
_ROLE_AND_TEXT_FIELDS = (("role", "content"), ("from", "value"))
_USER_ROLES = ("user", "human")
_TURN_SEPARATOR = " \x1e "


class _Turn(msgspec.Struct, gc=False):
    """A turn in either naming convention."""

    role: Any = None
    content: Any = None
    speaker: Any = msgspec.field(default=None, name="from")
    value: Any = None


_TURN_DECODER = msgspec.json.Decoder(list[_Turn])


def detect_chat_content(
    columns: Sequence[str], read_head: Callable[[Sequence[str]], dict[str, pa.Array]]
) -> RecordContent | None:
    """Return the content of chat or preference records with these `columns`, or None for any other table.

    `read_head` returns the first values of the columns that it is given.
    """
    names = {loose(name): name for name in columns}

    def find_chat_columns(candidates: Sequence[str]) -> list[str]:
        present = [names[name] for name in candidates if name in names]
        head = read_head(present) if present else {}
        return [name for name, values in head.items() if len(_read_user_turns(arrow.plain(values))[0])]

    content_columns = find_chat_columns(CHAT_COLUMNS)
    if all(name in names for name in _PREFERENCE_COLUMNS):
        prompt_columns = [names[name] for name in _PROMPT_COLUMNS if name in names]
        content_columns = prompt_columns or content_columns or find_chat_columns(_PREFERENCE_COLUMNS[:1])
    if not content_columns:
        return None
    extractors: dict[str, Extractor | None] = dict.fromkeys(content_columns, extract_user_turns)
    extractors |= {names[name]: None for name in _ATTACHMENT_COLUMNS if name in names}
    return RecordContent(extractors, ContentType.PROMPT)


def extract_user_turns(values: pa.Array) -> pa.Array:
    """Return the user turns of each chat in `values` as one text. A value without user turns is returned whole."""
    row_indices, turn_text = _read_user_turns(values)
    turn_counts = np.bincount(row_indices, minlength=len(values))
    turns = pa.LargeListArray.from_arrays(arrow.from_numpy(starts_of(turn_counts)), turn_text)
    prompts = pc.binary_join(turns, arrow.scalar(_TURN_SEPARATOR))
    if turn_counts.all():
        return prompts
    has_no_turns = arrow.from_numpy(turn_counts == 0)
    full_values = text_of(values.filter(has_no_turns))
    return prompts if full_values is None else pc.replace_with_mask(prompts, has_no_turns, full_values)


def _read_user_turns(values: pa.Array) -> tuple[Ints, pa.Array]:
    """Return the row index and the trimmed text of every user turn in `values`, in order."""
    if values.type == arrow.TEXT:
        row_indices, roles, text = _parse_turns(values)
    else:
        row_indices, roles, text = _flatten_turns(values)
    is_user_turn = arrow.among(pc.ascii_lower(roles), _USER_ROLES)
    user_text = text.filter(arrow.from_numpy(is_user_turn))
    return row_indices[is_user_turn], pc.utf8_trim_whitespace(user_text)


def _flatten_turns(values: pa.Array) -> tuple[Ints, pa.Array, pa.Array]:
    """Return the row index, role and text of each turn in typed `values`; none if they are not lists of turns."""
    if arrow.is_list(values.type) and pa.types.is_struct(values.type.value_type):
        field_names = {field.name for field in values.type.value_type}
        for fields in filter(field_names.issuperset, _ROLE_AND_TEXT_FIELDS):
            turns = values.flatten()
            roles, text = (text_of(arrow.get_struct_field(turns, name)) for name in fields)
            if roles is not None and text is not None:
                lengths = arrow.get_list_lengths(values)
                return np.repeat(np.arange(len(values)), lengths), roles, text
    return np.zeros(0, np.int64), arrow.texts([]), arrow.texts([])


def _parse_turns(values: pa.Array) -> tuple[Ints, pa.Array, pa.Array]:
    """Return the row index, role and text of each turn in the text `values`, which hold serialized lists of turns."""
    row_indices, roles, texts = [], [], []
    list_indices = np.flatnonzero(normalization.is_nested_text(values))
    for row_index, chat in zip(
        list_indices.tolist(), values.take(arrow.from_numpy(list_indices)).to_pylist(), strict=True
    ):
        for turn in _parse_chat(chat or ""):
            content = turn.value if turn.content is None else turn.content
            row_indices.append(row_index)
            roles.append(str(turn.role or turn.speaker))
            texts.append(content if isinstance(content, str) else _serialize_content(content))
    return np.array(row_indices, np.int64), arrow.texts(roles), arrow.texts(texts)


def _parse_chat(text: str) -> list[_Turn]:
    """Parse a list of turns, as JSON or as pandas writes it to CSV. Return no turns for any other `text`."""
    with suppress(msgspec.MsgspecError, RecursionError):
        return _TURN_DECODER.decode(text)
    with suppress(msgspec.MsgspecError, RecursionError, ValueError, SyntaxError, TypeError, MemoryError):
        if text.startswith("[{'"):
            return msgspec.convert(ast.literal_eval(text), list[_Turn])
    return []


def _serialize_content(content: object) -> str:
    """Return multimodal `content`, which is a list of parts, as JSON with sorted keys."""
    return "" if content is None else msgspec.json.encode(content, order="sorted", enc_hook=str).decode()

"""Values that no coincidence repeats: long texts and embedded files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.keys.value_digests import same_json
from dataset_split.util import arrow, normalization
from dataset_split.util.integers import Bools
from dataset_split.util.values import text_of

MIN_WORD_COUNT = 12
_MIN_TEXT_BYTES = 2 * MIN_WORD_COUNT - 1
_MIN_FILE_BYTES = 33  # A shorter binary value may be a code.

# In a script without spaces, a word has about two characters.
_UNSPACED_CHARACTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SPACED_WORDS_PATTERN = rf"(?:[^\s\x00]+\s+){{{MIN_WORD_COUNT - 1}}}[^\s\x00]"
_UNSPACED_WORDS_PATTERN = rf"(?:{_UNSPACED_CHARACTER}[^\x00]*?){{{2 * MIN_WORD_COUNT}}}"
# A list of numbers or flags is no text, so a text needs a few runs of letters.
_LETTERS_PATTERN = r"(?:[A-Za-z\x{c0}-\x{10ffff}][^\s\x00]*\s[^\x00]*?){3}"
_JSON_DELIMITER_PATTERN = r"""["'\]}][,:]\s*|[,:]\s*["'\[{]|\b(?:true|false|null|True|False|None|nan|NaN),"""


def find_unique_content(values: pa.Array) -> Bools:
    """Return whether each value is an embedded file, or a text of at least MIN_WORD_COUNT words.

    A nested value counts if any one of its strings does.
    """
    if values.type == arrow.BYTES:
        return (np.diff(arrow.offsets_of(values)) >= _MIN_FILE_BYTES) & arrow.to_numpy(values.is_valid())
    is_unique = np.zeros(len(values), bool)
    if arrow.is_list(values.type):
        lengths = arrow.get_list_lengths(values)
        row_indices = np.repeat(np.arange(len(values)), lengths)
        is_unique[row_indices[find_unique_content(arrow.plain(values.flatten()))]] = True
        return is_unique
    text = text_of(values) if pa.types.is_nested(values.type) else values
    if text is None or text.type != arrow.TEXT or not len(text):
        return is_unique

    is_candidate = np.diff(arrow.offsets_of(text)) >= _MIN_TEXT_BYTES
    if is_candidate.any():
        is_unique[is_candidate] = _has_many_words(text.filter(arrow.from_numpy(is_candidate)))
    return is_unique


def _has_many_words(text: pa.Array) -> Bools:
    is_nested = normalization.is_nested_text(text)
    if is_nested.any():  # NUL separates the strings of a nested value, and no match spans it.
        mask = arrow.from_numpy(is_nested)
        strings = pc.replace_substring_regex(same_json(text.filter(mask)), _JSON_DELIMITER_PATTERN, "\0")
        text = pc.replace_with_mask(text, mask, pc.replace_substring_regex(strings, r"\\[nrt]", " "))
    has_many_words = arrow.matches(text, _SPACED_WORDS_PATTERN) & arrow.matches(text, _LETTERS_PATTERN)
    if not has_many_words.all() and not arrow.is_ascii(text):
        has_many_words |= arrow.matches(text, _UNSPACED_WORDS_PATTERN)
    return has_many_words

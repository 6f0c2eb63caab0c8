"""Text from the command line, made fit for a manifest or a message."""

from dataset_split.util.errors import without_secrets


def as_utf8(text: str) -> str:
    """Text from the command line, with any bytes that are not UTF-8 spelled as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def printable(path: str) -> str:
    """A path from the command line, fit for a manifest: valid UTF-8 and free of credentials."""
    return without_secrets(as_utf8(path))

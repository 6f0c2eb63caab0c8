"""Users' text, made safe to show."""


def visible(text: str) -> str:
    """Control characters spelled out, so that data cannot drive a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def class_name(name: str) -> str:
    """A class as it is shown. The missing one reads ""."""
    return visible(name) or '""'

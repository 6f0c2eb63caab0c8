"""The class of each box in a label file of YOLO or Pascal VOC."""

import re
from xml.etree import ElementTree

from dataset_split.formats.files.walking import shown
from dataset_split.util import DataError, quoted

_BOX = re.compile(rb"\s*(\d+)(?:\.0*)?(?:\s+[-+\d.eE]+){4,}\s*")


def classes_in(root: bytes, path: bytes) -> list[str]:
    """The classes in one label file. Raises DataError if it is neither kind."""
    with open(root + path, "rb") as stream:
        text = stream.read()
    if path.lower().endswith(b".xml"):
        try:
            return [(each.findtext("name") or "").strip() for each in ElementTree.fromstring(text).iterfind("object")]
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise DataError(f"{shown(root, path)} is not a Pascal VOC label ({error}). Correct it.") from None
    classes = []
    for number, line in enumerate(text.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if box := _BOX.fullmatch(line):
            classes.append(str(int(box[1])))
        elif line.strip():
            raise DataError(
                f"{shown(root, path)}: line {number:,} is not a YOLO box, a class number and then coordinates: "
                f"{quoted(line.decode(errors='replace'))}. Correct it."
            )
    return classes

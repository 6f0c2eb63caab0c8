"""The header of a .npy file. NumPy's public header functions omit version 3.0, which is encoded as UTF-8."""

import io
import struct
from typing import IO, Any

import numpy as np

MAX_HEADER_BYTES = 1 << 20
_LENGTH_FIELD = struct.Struct("<I")


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read the shape, the Fortran order flag and the dtype from `stream`. Raises ValueError for an invalid header."""
    version = np.lib.format.read_magic(stream)
    if version == (1, 0):
        return np.lib.format.read_array_header_1_0(stream, max_header_size=MAX_HEADER_BYTES)
    if version == (3, 0):
        # The header is a Python literal, so escaping its non-ASCII characters gives an equal version 2.0 header.
        length = int.from_bytes(stream.read(_LENGTH_FIELD.size), "little")
        if length > MAX_HEADER_BYTES:
            raise ValueError(f"the header has {length:,} bytes; the maximum is {MAX_HEADER_BYTES:,}")
        header = stream.read(length).decode().encode("ascii", "backslashreplace")
        stream = io.BytesIO(_LENGTH_FIELD.pack(len(header)) + header)
    elif version != (2, 0):
        raise ValueError(f"format version {version[0]}.{version[1]} is not 1.0, 2.0 or 3.0")
    return np.lib.format.read_array_header_2_0(stream, max_header_size=MAX_HEADER_BYTES)


def write_header(stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    """Write the header of a C-order array to `stream`: version 1.0 if that can represent `dtype`, otherwise 3.0."""
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    try:
        np.lib.format.write_array_header_1_0(stream, fields)
    except ValueError:  # A field name is not Latin-1, or the header exceeds 64 KiB.
        magic = np.lib.format.magic(3, 0)
        header = repr(fields).encode()
        padding_length = -(len(magic) + _LENGTH_FIELD.size + len(header) + 1) % np.lib.format.ARRAY_ALIGN
        header += b" " * padding_length + b"\n"
        stream.write(magic + _LENGTH_FIELD.pack(len(header)) + header)

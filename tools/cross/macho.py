"""What a Mac's library exports, since no tool for its format is at hand."""

import struct
from pathlib import Path

SYMBOL_TABLE = 0x2
EXTERNAL, PRIVATE, KIND, UNDEFINED = 0x01, 0x10, 0x0E, 0x0


def exported_names(library: Path) -> set[str]:
    data = library.read_bytes()
    at = 32  # past the header
    while (command := struct.unpack_from("<6I", data, at))[0] != SYMBOL_TABLE:
        at += command[1]
    _, _, symbols, count, names, _ = command
    return {
        data[names + name : data.index(0, names + name)].decode()
        for name, flags in struct.iter_unpack("<IB11x", data[symbols : symbols + 16 * count])
        if flags & (EXTERNAL | PRIVATE) == EXTERNAL and flags & KIND != UNDEFINED
    }

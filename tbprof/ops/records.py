"""The records of an event file. TensorBoard's own reader stops at a cut without saying so."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tbprof.ops.protos import masked_crc32c

_HEADER = struct.Struct("<QI")  # the length, and the checksum of the length
_FOOTER = struct.Struct("<I")  # the checksum of the data


class Record(NamedTuple):
    offset: int
    data: bytes
    checksum: int

    def is_intact(self) -> bool:
        """Verify the checksum. That is slow pure Python, so it is done only for the records that are used."""
        return bool(masked_crc32c(self.data) == self.checksum)


def read_records(path: Path, warnings: list[str]) -> Iterator[Record]:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while (offset := file.tell()) < size:
            cut = f"{path} is truncated: read up to the cut, {offset:,} of its {size:,} bytes"
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size:
                warnings.append(cut)
                return
            length, checksum = _HEADER.unpack(header)
            if masked_crc32c(header[:8]) != checksum:
                damage = f"is damaged at byte {offset:,}: read up to there" if offset else "is not an event file"
                warnings.append(f"{path} {damage}")
                return
            if file.tell() + length + _FOOTER.size > size:
                warnings.append(cut)
                return
            yield Record(offset, file.read(length), *_FOOTER.unpack(file.read(_FOOTER.size)))

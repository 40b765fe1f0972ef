"""Opens a JPEG of any size with Pillow.

Pillow 13.1 checks its own limit on pixels as it reads a JPEG's header, and that limit can only be
changed for the whole process. tgir has a limit of its own, so the size is kept from Pillow until
the header has been read.
"""

import re
import struct
from typing import IO, cast

from PIL.JpegImagePlugin import JpegImageFile

# A marker that starts a frame, and the two bytes of its length.
_START_OF_FRAME = re.compile(rb"\xff[\xc0-\xc3\xc5-\xc7\xc9-\xcb\xcd-\xcf\xde]..", re.DOTALL)
_SIZE = struct.Struct(">HH")


class _SizeHider:
    """A reader of a JPEG's header that notes the picture's size, and passes on 1 × 1 instead."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._latest = file, b""
        self.size, self.tell = (0, 0), file.tell

    def read(self, count: int = -1) -> bytes:
        content = self._file.read(count)
        if _START_OF_FRAME.fullmatch(self._latest) and len(content) > _SIZE.size:
            height, width = _SIZE.unpack_from(content, 1)
            self.size = width, height
            content = content[:1] + _SIZE.pack(1, 1) + content[1 + _SIZE.size :]
        # Pillow reads markers and lengths a few bytes at a time, and a segment's body at once.
        self._latest = (self._latest + content)[-4:] if len(content) <= 3 else b""
        return content


class JpegFile(JpegImageFile):
    """Pillow's JPEG image, without its limit on pixels."""

    def _open(self) -> None:
        file = self.fp
        assert file
        self.fp = cast("IO[bytes]", hider := _SizeHider(file))
        try:
            super()._open()
        finally:
            self.fp = file
        self._size = hider.size
        if self.tile and self.tile[0].extents:  # Later versions of Pillow leave them open.
            self.tile = [self.tile[0]._replace(extents=(0, 0, *hider.size))]

"""Receives a query picture as a request's body, within limits on its size, time and format."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from tgir.server.executor import busy
from tgir.server.settings import Settings
from tgir.text.messages import Message

# An upload may take this long in all, and be silent for this long at a time.
UPLOAD_SECONDS, SILENT_SECONDS = 120, 20
BODY = {
    "requestBody": {
        "description": "The picture file's bytes. /api/collection lists any limit on its format.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

# Anyone can send a public server a file that is made to attack its decoder. So it takes only the
# formats that browsers show, whose decoders are the most thoroughly fuzzed, and knows them by their
# first bytes, as tgir does when it chooses a decoder. TIFF is left out because it can wrap raw
# camera data and many other codecs.
PUBLIC_SIGNATURES = {
    # HEIC and AVIF are known by "ftyp" after any four bytes, which may be those of a JPEG.
    "image/jpeg": rb"\xff\xd8\xff.(?!ftyp)",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/webp": rb"RIFF(?!ftyp)....WEBP",
    "image/gif": rb"GIF8[79]a",
}


def require_public_format(content: bytes) -> None:
    """Answer 415 unless an upload starts as a JPEG, PNG, WebP or GIF does. Nothing is decoded."""
    if not any(re.match(each, content, re.DOTALL) for each in PUBLIC_SIGNATURES.values()):
        raise HTTPException(
            415,
            Message(
                "This server takes only JPEG, PNG, WebP and GIF pictures. Save yours as a JPEG, "
                "and try again."
            ),
        )


class UploadBudget:
    """The memory that all uploads share, which holds a full lane of the largest allowed size.

    An upload is charged as its bytes arrive, so one that stalls holds only what it has sent.
    """

    def __init__(self, settings: Settings) -> None:
        self._megabytes = settings.max_upload_mb
        self._room = (settings.workers + settings.queue) * self._megabytes * 1e6

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """Receive a request's whole body, which counts against the budget until the block ends.

        Raises:
            HTTPException: 413 if it is too large, 415 if it is a form or JSON, 408 if it stalls,
                and 503 if the budget is spent.
        """
        if request.headers.get("content-type", "").startswith(("multipart/", "application/json")):
            raise HTTPException(
                415, "Send the file's bytes as the body, and all else in the query string."
            )
        self._require_size(int(request.headers.get("content-length", 0)))
        chunks, held = [], 0
        try:
            async for chunk in _chunks(request):
                self._require_size(held + len(chunk))
                if len(chunk) > self._room:
                    raise busy()
                self._room, held = self._room - len(chunk), held + len(chunk)
                chunks.append(chunk)
            content, chunks = b"".join(chunks), []
            yield content
        finally:
            self._room += held

    def _require_size(self, length: int) -> None:
        if length > self._megabytes * 1e6:
            message = Message(
                "The picture is over {most} MB. Use a smaller copy.", most=f"{self._megabytes:g}"
            )
            raise HTTPException(413, message)


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    """Yield a request's body as it arrives. Answer 408 if it stalls, is cut off or is too slow."""
    now, stream = asyncio.get_running_loop().time, request.stream()
    deadline = now() + UPLOAD_SECONDS
    try:
        while chunk := await asyncio.wait_for(anext(stream), min(SILENT_SECONDS, deadline - now())):
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(
            408,
            Message(
                "The upload stalled, or did not end within {most} s. Send it again.",
                most=UPLOAD_SECONDS,
            ),
        ) from None

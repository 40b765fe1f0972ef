"""A query picture, sent as a request's body."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from tgir.server.executor import busy

UPLOAD_SECONDS, SILENT_SECONDS = 120, 20
BODY = {
    "requestBody": {
        "description": "The picture file's bytes, in any format that tgir indexes.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Uploads:
    """They share the memory of `at_once` of the largest. A stalled one holds only what it sent."""

    def __init__(self, megabytes: float, at_once: int) -> None:
        self._megabytes, self._room = megabytes, at_once * megabytes * 1e6

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """The whole body, which counts against the memory until the block ends."""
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
            message = f"The picture is over {self._megabytes:g} MB. Use a smaller copy."
            raise HTTPException(413, message)


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    now, stream = asyncio.get_running_loop().time, request.stream()
    deadline = now() + UPLOAD_SECONDS
    try:
        while chunk := await asyncio.wait_for(anext(stream), min(SILENT_SECONDS, deadline - now())):
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(
            408, f"The upload stalled, or did not end within {UPLOAD_SECONDS} s. Send it again."
        ) from None

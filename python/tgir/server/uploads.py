"""A query picture, sent as a request's body."""

import asyncio

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

UPLOAD_SECONDS = 120
BODY = {
    "requestBody": {
        "description": "The picture file's bytes, in any format that tgir indexes.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def read_upload(request: Request, megabytes: float) -> bytes:
    too_large = HTTPException(413, f"The picture is over {megabytes:g} MB. Use a smaller copy.")
    if request.headers.get("content-type", "").startswith(("multipart/", "application/json")):
        raise HTTPException(
            415, "Send the file's bytes as the body, and all else in the query string."
        )
    if int(request.headers.get("content-length", 0)) > megabytes * 1e6:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > megabytes * 1e6:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The upload did not end within {UPLOAD_SECONDS} s.") from None
    return bytes(content)

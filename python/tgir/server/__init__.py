"""A web page and a read-only HTTP API over an open index. See docs/reference/server.md."""

from tgir.server.app import create_app
from tgir.server.links import Link
from tgir.server.listening import serve
from tgir.server.settings import Settings

__all__ = ["Link", "Settings", "create_app", "serve"]

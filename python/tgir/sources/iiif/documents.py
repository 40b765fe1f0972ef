"""Fetching IIIF's JSON documents."""

import json
from typing import NamedTuple

from tgir.sources.iiif.values import Node
from tgir.sources.remote import cache, credentials, web
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession

MOST_DOCUMENT_BYTES = 64 << 20
ACCEPT = "application/ld+json, application/json;q=0.9, */*;q=0.1"


class Document(NamedTuple):
    """A JSON document, with its address after redirects and the zone that its links may lead to."""

    node: Node
    url: str
    zone: NetworkZone


def fetch_document(url: str, zone: NetworkZone, session: RequestSession) -> Document:
    """Fetch a JSON document. The server is always asked, but sends it only if it has changed.

    Raises:
        RemoteError: It cannot be fetched, or is not a JSON object.
    """
    kept = cache.recall(url) or {}
    answer = web.get(url, zone, session, MOST_DOCUMENT_BYTES, kept.get("validators"), ACCEPT)
    if answer.content is None and kept["url"] != answer.url:  # it is redirected elsewhere now
        answer = web.get(url, zone, session, MOST_DOCUMENT_BYTES, None, ACCEPT)
    if answer.content is None:
        return Document(kept["node"], answer.url, answer.zone)
    node = parsed(answer.content)
    has_secret = credentials.MASK in url or credentials.masked(answer.url) != answer.url
    if answer.validators and answer.may_be_kept and not has_secret:
        cache.keep(url, {"url": answer.url, "validators": answer.validators, "node": node})
    return Document(node, answer.url, answer.zone)


def parsed(content: bytes) -> Node:
    """Parse a JSON object, or raise a RemoteError that says what the content is instead."""
    try:
        node = json.loads(content, strict=False)
    except UnicodeDecodeError:
        raise RemoteError("it is not UTF-8 text, as JSON must be. Tell its publisher") from None
    except (ValueError, RecursionError):
        is_page = content.lstrip().startswith(b"<")
        raise RemoteError(
            "it is a web page, not JSON. Use the address of the manifest or collection itself"
            if is_page
            else "it is not valid JSON, as a IIIF manifest or collection is"
        ) from None
    if not isinstance(node, dict):
        raise RemoteError("it is JSON, but no IIIF manifest or collection")
    return node

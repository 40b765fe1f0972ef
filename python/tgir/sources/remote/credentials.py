"""Credentials for web servers. They stay in memory, and go only to the origin that they are for."""

import base64
import netrc
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from tgir.errors import InputError

MASK = "***"
_SECRET_PARAMETER = re.compile(
    r"(?<=[?&])((?:[\w.-]*(?:key|token|secret|signature|password|credential)|sig|auth|jwt|pwd?)=)"
    r"([^&#\s]+)",
    re.IGNORECASE,
)
_SIGNING = re.compile(
    r"(?<=[?&])(x-amz-[\w-]+|x-goog-[\w-]+|[\w-]*(token|signature)|expires|policy|sig|s[et])=[^&#]*",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"(?<=://)[^/?#\s]*@")

Origin = tuple[str, str, int]


@dataclass(frozen=True)
class UrlCredentials:
    """What a user put into an address."""

    login: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)


given: dict[Origin, UrlCredentials] = {}
"""Actors are handed a copy."""


def origin_of(url: str) -> Origin:
    """Its scheme, host and port. Raises ValueError."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (80, 443)[parts.scheme == "https"]


def masked(text: str) -> str:
    """For a message: its addresses lose their logins, and parameters that look like secrets."""
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _LOGIN.sub("", text))


def unsigned(url: str) -> str:
    """For telling pictures apart: a signed address is new in every answer."""
    return _SIGNING.sub("", url)


def taken_from(url: str) -> str:
    """A user's address without its credentials, which are remembered for its origin."""
    try:
        parts, origin = urlsplit(url), origin_of(url)
    except ValueError:
        raise InputError(
            "That is no valid web address. Check its host and port, and percent-encode any "
            "/, ? or # in a password."
        ) from None
    login = unquote(parts.netloc.rpartition("@")[0])
    parameters = {name: value for name, value in _SECRET_PARAMETER.findall(url) if value != MASK}
    if login or parameters:
        given[origin] = UrlCredentials(login, parameters)
    return masked(url)


def without_given(text: str) -> str:
    """For what is stored of a server's answer, which may echo the user's secrets."""
    if "://" not in text:
        return text
    secrets = {value for each in [*given.values()] for value in each.parameters.values()}
    return _SECRET_PARAMETER.sub(
        lambda found: found[1] + MASK if found[2] in secrets else found[0], _LOGIN.sub("", text)
    )


def unmasked(url: str) -> str:
    """With the secret parameters that were given for its origin."""
    own = known.parameters if (known := given.get(origin_of(url))) else {}
    return _SECRET_PARAMETER.sub(
        lambda found: found[1] + own.get(found[1], "") if found[2] == MASK else found[0], url
    )


def authorization(url: str) -> dict[str, str]:
    """The header for its origin, from the user's address or else from .netrc."""
    scheme, host, port = origin = origin_of(url)
    upgraded = ("http", host, 80) if (scheme, port) == ("https", 443) else origin
    known = given.get(origin) or given.get(upgraded)
    login = known.login if known else ""
    # .netrc names no scheme, and a stranger's link must not have its password sent in the clear.
    if not login and scheme == "https":
        with suppress(OSError, KeyError, ValueError, netrc.NetrcParseError):
            user, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[host]  # never `default`
            login = f"{user}:{password}"
    pair = login if ":" in login else f"{login}:"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"} if login else {}

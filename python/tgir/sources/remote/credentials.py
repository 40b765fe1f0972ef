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
    """The login, as USER:PASSWORD, and the secret query parameters that a user put into a URL."""

    login: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)


given: dict[Origin, UrlCredentials] = {}
"""The credentials that this process has been given, by origin. Actors are handed a copy."""


def origin_of(url: str) -> Origin:
    """Return a URL's scheme, host and port. Raises ValueError if it is not valid."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (80, 443)[parts.scheme == "https"]


def masked(text: str) -> str:
    """Return text that is safe to show, without the logins and secret parameters in its URLs."""
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _LOGIN.sub("", text))


def unsigned(url: str) -> str:
    """Return a URL without its signature, which would make one picture look new in every run."""
    return _SIGNING.sub("", url)


def taken_from(url: str) -> str:
    """Remember the credentials in a user's URL for its origin, and return the URL masked.

    Raises:
        InputError: The URL is not valid.
    """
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
    """Return a server's text without logins or the user's secret parameters, which it may echo."""
    if "://" not in text:
        return text
    secrets = {value for each in [*given.values()] for value in each.parameters.values()}
    return _SECRET_PARAMETER.sub(
        lambda found: found[1] + MASK if found[2] in secrets else found[0], _LOGIN.sub("", text)
    )


def unmasked(url: str) -> str:
    """Return a masked URL with the secret parameters that the user gave for its origin put back."""
    own = known.parameters if (known := given.get(origin_of(url))) else {}
    return _SECRET_PARAMETER.sub(
        lambda found: found[1] + own.get(found[1], "") if found[2] == MASK else found[0], url
    )


def authorization(url: str) -> dict[str, str]:
    """Return the Authorization header for a URL, from the user's login or else .netrc, if any."""
    scheme, host, port = origin = origin_of(url)
    upgraded = ("http", host, 80) if (scheme, port) == ("https", 443) else origin
    known = given.get(origin) or given.get(upgraded)
    login = known.login if known else ""
    # .netrc names no scheme, and a stranger's link must not have its password sent in the clear.
    if not login and scheme == "https":
        with suppress(OSError, KeyError, ValueError, netrc.NetrcParseError):
            # The entry `default` is never used, as it would go to any host.
            user, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[host]
            login = f"{user}:{password}"
    pair = login if ":" in login else f"{login}:"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"} if login else {}

"""The settings of a server: who may ask, for how much, and what the page is called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tgir.errors import InputError
from tgir.index.thumbnail_cache import default_cache
from tgir.server.languages import LANGUAGES, Wording
from tgir.server.links import Link, require_address

SHORTEST_TOKEN = 16
MOST_HITS = 10_000
"""How far a search can be paged, and how many hits its CSV can hold."""
LOGO_SUFFIXES = ".svg", ".png", ".jpg", ".jpeg", ".webp"
ORIGIN = r"https?://[^/?#@\s]+"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a server, which are the options of `tgir serve`.

    Raises:
        InputError: A value is out of range, or `hosts` is given with neither a token nor `public`,
            or a token is given with `public`.
    """

    token: str | None = field(default=None, repr=False)
    """A secret of 16 characters or more, which every caller must send as a bearer token."""
    public: bool = False
    """Whether anyone may ask, with no token. The index must be a view that names its fields."""
    hosts: tuple[str, ...] = ()
    """The host names to answer to besides loopback's, such as a proxy's. "*" allows any."""
    origins: tuple[str, ...] = ()
    """The origins of the IIIF viewers on other sites that may ask. If public, "*" allows any."""
    url: str = ""
    """The page's public address, for links in manifests. The default is the request's own."""
    title: Wording = ""
    """The title of the page and of manifests. The default is the index's name.

    Like every text of the archive's own, it may be a mapping with one for each language.
    """
    credit: Wording = ""
    """A credit line for the page and for manifests."""
    logo: Path | None = None
    """A picture to show beside the title: SVG, PNG, JPEG or WebP."""
    colour: str = ""
    """The archive's colour, such as "#1d5a8a". The page darkens or lightens it to stay legible."""
    record_link: str = ""
    """A record's address in the archive's catalogue, with gaps such as `{id}` or `{Signatur}`.

    The default is the address in the record's column with the role `link`.
    """
    links: tuple[Link, ...] = ()
    """The archive's further links, such as an imprint or "Order a copy"."""
    labels: Mapping[str, Wording] = field(default_factory=dict)
    """What readers are to see in place of a field's name, by that name."""
    metrics_token: str | None = field(default=None, repr=False)
    """The bearer token of /metrics. Without it, that takes `token`, or is off if public."""
    count_unanswered: bool = False
    """Whether to count, in memory, the words of the searches that had no match."""
    zoom: bool | None = None
    """Whether readers get originals in full resolution, or only up to 1,600 px.

    By default they do, unless the server is public.
    """
    duplicates: bool | None = None
    """Whether readers can list the duplicates. By default they can, unless the server is public."""
    max_upload_mb: float = 32
    """The size of the largest file that may be uploaded as a query, in megabytes."""
    max_upload_megapixels: float = 100
    """The size of the largest picture that may be uploaded as a query, in megapixels."""
    max_k: int = 200
    """The most hits, records or values that one request returns, unless it asks for CSV."""
    workers: int = 2
    """How many searches of one kind run at once."""
    queue: int = 32
    """How many searches of one kind may wait for a worker."""
    cache: Path = field(default_factory=default_cache)
    """The folder for thumbnails and tiles. The default is tgir/thumbnails in the user's cache."""
    cache_mb: float = 2000
    """The size of that folder in megabytes, past which the least recently used files go."""

    @property
    def allows_zoom(self) -> bool:
        """The setting `zoom`, with its default filled in."""
        return not self.public if self.zoom is None else self.zoom

    @property
    def allows_duplicates(self) -> bool:
        """The setting `duplicates`, with its default filled in."""
        return not self.public if self.duplicates is None else self.duplicates

    @property
    def addresses(self) -> list[str]:
        """The addresses of all the archive's links, with their gaps."""
        return [*filter(None, [self.record_link]), *(link.url for link in self.links)]

    def __post_init__(self) -> None:
        self._check_branding()
        tokens = (each for each in (self.token, self.metrics_token) if each is not None)
        if not all(re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", each) for each in tokens):
            raise InputError(
                f"A token has at least {SHORTEST_TOKEN} ASCII characters and no spaces. "
                "Make one with `openssl rand -hex 16`."
            )
        if self.public and self.token:
            raise InputError("--public takes no token. Leave out --token, and unset TGIR_TOKEN.")
        if self.public and self.count_unanswered and not self.metrics_token:
            raise InputError("With --public, staff need --metrics-token to read what is counted.")
        if self.hosts and not (self.token or self.public):
            raise InputError(
                "Serving beyond this machine needs a token. Make one with `openssl rand -hex 16`, "
                "and give it as TGIR_TOKEN or --token. Or serve the open part, with --public."
            )
        for origin in self.origins:
            if not (re.fullmatch(f"{ORIGIN}/?", origin) or (origin == "*" and self.public)):
                raise InputError(
                    "--allow-origin takes a scheme and a host, such as https://viewer.example.org, "
                    f"or with --public '*', not {origin!r}."
                )
        if self.url and not re.fullmatch(rf"{ORIGIN}[^?#\s]*", self.url):
            raise InputError(
                f"--url takes an address such as https://example.org/photos/, not {self.url!r}."
            )
        for name in ("max_upload_mb", "max_upload_megapixels", "max_k", "workers", "cache_mb"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be over 0, not {getattr(self, name)}.")
        if self.queue < 0:
            raise InputError(f"queue must be 0 or more, not {self.queue}.")

    def _check_branding(self) -> None:
        if self.logo and not (self.logo.suffix.lower() in LOGO_SUFFIXES and self.logo.is_file()):
            raise InputError(
                f"The logo is an SVG, PNG, JPEG or WebP file, and {self.logo} is none."
            )
        if self.colour and not re.fullmatch("#([0-9a-fA-F]{3}){1,2}", self.colour):
            raise InputError(f"colour is written as in '#1d5a8a', not {self.colour!r}.")
        for address in self.addresses:
            require_address(address)
        texts = self.title, self.credit, *self.labels.values(), *(x.label for x in self.links)
        for code in (code for text in texts if not isinstance(text, str) for code in text):
            if code not in LANGUAGES:
                raise InputError(f"The languages are {', '.join(LANGUAGES)}, and not {code!r}.")

"""Who may ask, for how much, and what the page is called."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tgir.errors import InputError
from tgir.render.thumbnail_cache import default_cache

SHORTEST_TOKEN = 16
MOST_HITS = 10_000
"""How far a search can be paged, and how many hits its CSV can hold."""
ORIGIN = r"https?://[^/?#@\s]+"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `tgir serve`."""

    token: str | None = field(default=None, repr=False)
    public: bool = False
    """Anyone may ask, with no token. The index must be a view that names its fields."""
    hosts: tuple[str, ...] = ()
    """Names beside loopback's that a Host header may have, such as a proxy's. "*" is any."""
    origins: tuple[str, ...] = ()
    """Of the IIIF viewers that may ask from another site. "*" is any, if it is public."""
    url: str = ""
    """Where readers reach the page, for the addresses in manifests. By default, as they asked."""
    title: str = ""
    """By default, the index's name."""
    credit: str = ""
    zoom: bool | None = None
    """Whether readers get originals in full resolution, or only up to 1,600 px.

    By default they do, unless the server is public.
    """
    duplicates: bool | None = None
    """Whether readers can list the duplicates. By default they can, unless the server is public."""
    max_upload_mb: float = 32
    max_upload_megapixels: float = 100
    max_k: int = 200
    workers: int = 2
    """How many searches of one kind run at once."""
    queue: int = 32
    """How many searches of one kind may wait for a worker."""
    cache: Path = field(default_factory=default_cache)
    cache_mb: float = 2000

    @property
    def allows_zoom(self) -> bool:
        """The setting `zoom`, with its default filled in."""
        return not self.public if self.zoom is None else self.zoom

    @property
    def allows_duplicates(self) -> bool:
        """The setting `duplicates`, with its default filled in."""
        return not self.public if self.duplicates is None else self.duplicates

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise InputError(
                f"A token has at least {SHORTEST_TOKEN} ASCII characters and no spaces. "
                "Make one with `openssl rand -hex 16`."
            )
        if self.public and self.token:
            raise InputError("--public takes no token. Leave out --token, and unset TGIR_TOKEN.")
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

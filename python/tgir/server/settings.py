"""Who may ask, and for how much."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from tgir.errors import InputError

SHORTEST_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    token: str | None = field(default=None, repr=False)
    public: bool = False
    """Anyone may ask, with no token. The index must be a view that names its fields."""
    hosts: tuple[str, ...] = ()
    """Names beside loopback's that a Host header may have, such as a proxy's. "*" is any."""
    max_upload_mb: float = 32
    max_upload_megapixels: float = 100
    max_k: int = 200
    workers: int = 2
    queue: int = 32
    """How many searches may wait for a worker."""
    cache: Path = field(default_factory=lambda: user_cache_path("tgir") / "thumbnails")
    cache_mb: float = 2000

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
        for name in ("max_upload_mb", "max_upload_megapixels", "max_k", "workers", "cache_mb"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be over 0, not {getattr(self, name)}.")
        if self.queue < 0:
            raise InputError(f"queue must be 0 or more, not {self.queue}.")

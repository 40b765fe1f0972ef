"""The language of an answer. The server's sentences and the page's share one file for each."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from babel import negotiate_locale
from fastapi import Depends, Request

from tgir.text.messages import translated

MESSAGES = Path(__file__).with_name("page") / "messages"
LANGUAGES = "en", "de", "fr"
"""The first is the one in which the code is written."""

Wording = str | Mapping[str, str]
"""An archive's own text: one for all readers, or one by each language's code."""


class Language(NamedTuple):
    """One of `LANGUAGES`, in which a caller is answered."""

    code: str
    is_asked: bool
    """False for a caller that names no language, as programs seldom do."""

    @classmethod
    def accepted(cls, header: str) -> Self:
        """Choose by an Accept-Language header, in which browsers list the best first."""
        wanted = [part.partition(";")[0].strip().partition("-")[0] for part in header.split(",")]
        code = negotiate_locale(wanted, LANGUAGES, aliases={}) or LANGUAGES[0]
        return cls(code.lower(), is_asked=bool(header))

    def say(self, text: str, rename: Callable[[str], str] = str) -> str:
        """Translate a `Message`, and `rename` the fields in it. Any other text stays as it is."""
        return translated(text, _templates(self.code), rename) if self.is_asked else text

    def choose(self, wording: Wording) -> str:
        """Return an archive's text in this language, or else in English, or in any."""
        if isinstance(wording, str):
            return wording
        return (
            wording.get(self.code) or wording.get(LANGUAGES[0]) or next(iter(wording.values()), "")
        )


async def _of_request(request: Request) -> Language:
    return Language.accepted(request.headers.get("accept-language", ""))


Asked = Annotated[Language, Depends(_of_request)]


@cache
def _templates(code: str) -> dict[str, str]:
    # Only the page has messages with plural forms.
    messages = json.loads((MESSAGES / f"{code}.json").read_bytes())
    return {english: text for english, text in messages.items() if isinstance(text, str)}

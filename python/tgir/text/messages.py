"""Sentences for a reader, which can be shown in another language after they have been made.

The code writes them in English. A `Message` is that English text, so a program can use it as any
other string. It also remembers its template, under which the server looks up a translation.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Self


class Message(str):
    """A template such as "No record holds {words}.", filled in with values.

    A value may itself be a message. Any other is only ever shown as it is, so a user's own braces
    stay text.
    """

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        """Fill in the template. Give it as a literal, so that the tests of languages find it."""
        message = super().__new__(cls, template.format(**values))
        message.template, message.values = template, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, object]]:
        """Let a message be copied and pickled."""
        return (self.template,), dict(self.values)


class Header(str):
    """A catalogue's name for a field, as a message's value. A reader may know it by another."""


def translated(text: object, templates: Mapping[str, str], rename: Callable[[str], str]) -> str:
    """Return a message in the language of `templates`, which are keyed by the English ones.

    `rename` gives the reader's name for each `Header` in it.
    """
    if isinstance(text, Header):
        return rename(text)
    if not isinstance(text, Message):
        return str(text)
    values = {name: translated(value, templates, rename) for name, value in text.values.items()}
    return templates.get(text.template, text.template).format(**values)


def in_quotes(text: str) -> Message:
    """Put text in the quotation marks of the reader's language."""
    return Message("“{text}”", text=text)


def sentences(*parts: str) -> str:
    """Join sentences with spaces, leaving out any that is empty."""
    return reduce(lambda a, b: Message("{a} {b}", a=a, b=b) if a and b else a or b, parts, "")


def all_of(items: Sequence[str]) -> str:
    """List one or more items, as in "A, B and C"."""
    return Message("{a} and {b}", a=_commas(items[:-1]), b=items[-1]) if items[1:] else items[0]


def any_of(items: Sequence[str]) -> str:
    """List one or more items, as in "A, B or C"."""
    return Message("{a} or {b}", a=_commas(items[:-1]), b=items[-1]) if items[1:] else items[0]


def _commas(items: Sequence[str]) -> str:
    return reduce(lambda a, b: Message("{a}, {b}", a=a, b=b), items)

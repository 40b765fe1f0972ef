"""Making a canvas's caption and fields from what it and its manifest say of themselves."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Self

from tgir.sources.iiif.values import Node, nodes, several, texts
from tgir.sources.record import MOST_CAPTION_LETTERS
from tgir.text.spelling import folded

_NUMBERING = re.compile(
    r"\W*((object )?(p|pp|page|f|fol|folio|seite|image|canvas|scan)\W*)?(\d+[rv]?|[ivx]+)\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class DescriptiveProperties:
    """What one manifest or canvas says of itself, as plain text in all its languages.

    Attributes:
        labels: Its titles.
        metadata: The name and values of each entry in its `metadata`.
        properties: The values of `navDate`, `rights`, `attribution` and `description`.
    """

    labels: list[str]
    metadata: list[tuple[str, list[str]]]
    properties: dict[str, list[str]]

    @classmethod
    def of(cls, node: Node) -> Self:
        """Read the properties of a manifest or canvas, in Presentation 2 or 3."""
        rights = nodes(node.get("rights") or node.get("license"))
        statements = [each.get("value") for each in nodes(node.get("requiredStatement"))]
        properties = {
            "navDate": [re.sub(r"(?<=\d)T\d.*", "", day) for day in texts(node.get("navDate"))],
            "rights": texts([each.get("id") or each for each in rights]),
            "attribution": texts(statements or node.get("attribution")),
            "description": texts(node.get("summary") or node.get("description")),
        }
        return cls(
            [label for label in texts(node.get("label")) if re.search(r"\w", label)],
            list(_pairs(node.get("metadata"))),
            {name: values for name, values in properties.items() if values},
        )

    def letters(self) -> int:
        """Count the characters in all its names and values."""
        said = (("", self.labels), *self.metadata, *self.properties.items())
        return sum(len(name) + sum(map(len, values)) for name, values in said)

    def names(self) -> list[str]:
        """Return the names of the fields that it gives a record."""
        return [*(name for name, _ in self.metadata), *self.properties]

    def caption(self, manifest: "DescriptiveProperties") -> str:
        """Return a canvas's caption: its own labels and then its manifest's, one to a line.

        The text model reads only a caption's start, so a mere page number comes last.
        """
        numbers = [label for label in self.labels if _NUMBERING.fullmatch(label[:80])]
        own = [label for label in self.labels if label not in numbers]
        return "\n".join(dict.fromkeys([*own, *manifest.labels, *numbers]))[:MOST_CAPTION_LETTERS]

    def fields(self, manifest: "DescriptiveProperties", skipped: Container[str]) -> dict[str, Any]:
        """Return a canvas's fields together with its manifest's, but for the `skipped` names.

        The canvas's own date or rights replace its manifest's. Of their metadata both are kept, and
        a field with several values becomes a list. `skipped` holds folded names.
        """
        names: dict[str, str] = {}
        found: dict[str, dict[str, None]] = {}
        properties = manifest.properties | self.properties
        for name, values in (*self.metadata, *manifest.metadata, *properties.items()):
            if (key := folded(name)) not in skipped:
                found.setdefault(names.setdefault(key, name), {}).update(dict.fromkeys(values))
        return {name: [*v] if len(v) > 1 else next(iter(v)) for name, v in found.items()}


def _pairs(metadata: object) -> Iterator[tuple[str, list[str]]]:
    for pair in several(metadata):
        if isinstance(pair, dict) and (values := texts(pair.get("value"))):
            name = next(iter(texts(pair.get("label"))), "")
            yield " ".join(name.split()).rstrip(": ") or "note", values

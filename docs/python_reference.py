"""Write docs/reference/python-api.md from the docstrings. `make docs` runs this.

Griffe reads the source without importing it, and parses the Google-style sections.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "reference" / "python-api.md"
MODULES = ("tgir", "tgir.render", "tgir.server")
# These are explained on pages of their own, and only their summaries are given here.
SUMMARISED = {"tgir.Recipe": "recipes.md", "tgir.Settings": "settings.md"}
# Users make these themselves, so their constructors are shown.
CONSTRUCTED = {"tgir.Between", "tgir.Contains", "tgir.Not", "tgir.Record", "tgir.server.Settings"}
# Other parts of tgir use these members of public classes, but programs should not.
INTERNAL = re.compile(
    r"ChosenColumns\.\w+|Collection\.(findings|for_index|may_hide|records_for)|Record\.entry"
    r"|Localiser\.(of_recipe|require_known)|StoredRecord\.provenance|Between\.(days|numbers)"
)
NOTICE = "<!-- `make docs` writes this page from the docstrings. Edit those instead. -->"


def reference() -> str:
    """Return the whole page, in Markdown."""
    package = griffe.load("tgir", search_paths=[ROOT / "python"], docstring_parser="google")
    blocks = [NOTICE, "# Python API"]
    for path in MODULES:
        module = package if path == "tgir" else package[path.removeprefix("tgir.")]
        names = [str(name) for name in module.exports or () if not str(name).startswith("_")]
        # A function may share its name with the module that it is imported from.
        found = {n: module[n].members.get(n) if module[n].is_module else module[n] for n in names}
        members = {f"{path}.{name}": member for name, member in found.items() if member is not None}
        blocks += [] if path == "tgir" else [f"## `{path}`"]
        blocks += _prose(module)
        blocks += ["## `tgir`"] if path == "tgir" else []
        blocks.append(" · ".join(map(_link, members)))
        for name, member in members.items():
            blocks += _entry(name, member, level=3)
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, member: Any, level: int) -> Iterator[str]:
    """Yield the blocks for a function or a class, and then those for a class's methods."""
    yield f"{'#' * level} `{name}`"
    if name in SUMMARISED:
        yield f"{member.docstring.lines[0]} See [its own page]({SUMMARISED[name]})."
        return
    if member.is_function or name in CONSTRUCTED:
        yield _code(f"{member.name}({', '.join(_parameters(member))})")
    yield from _prose(member)
    if not member.is_class:
        return
    documented = {
        key: each
        for key, each in member.all_members.items()
        if each.docstring and key[0] != "_" and not INTERNAL.fullmatch(f"{member.name}.{key}")
    }
    if fields := [(k, v.docstring.value) for k, v in documented.items() if v.is_attribute]:
        has_list = member.docstring and "Attributes:" in member.docstring.value
        yield "**Also:**" if has_list else "**Attributes:**"
        yield _items(fields)
    methods = {f"{member.name}.{k}": v for k, v in sorted(documented.items()) if v.is_function}
    if len(methods) > 5:
        yield " · ".join(map(_link, methods))
    for method_name, method in methods.items():
        yield from _entry(method_name, method, level + 1)


def _parameters(function: Any) -> Iterator[str]:
    has_star = False
    for each in function.parameters:
        if each.kind == griffe.ParameterKind.keyword_only and not has_star:
            has_star = True
            yield "*"
        if each.name not in ("self", "cls"):
            yield each.name if each.default is None else f"{each.name}={each.default}"


def _prose(member: Any) -> Iterator[str]:
    """Yield a block for each section of a docstring."""
    if not member.docstring:
        return
    options = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
    for section in member.docstring.parse("google", **options):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes":
                yield f"**{'Arguments' if member.is_function else 'Attributes'}:**"
                yield _items([(each.name, each.description) for each in section.value])
            case "returns" | "yields":
                yield f"**{section.kind.value.title()}:** {section.value[0].description}"
            case "raises":
                yield "**Raises:**"
                yield _items([(str(each.annotation), each.description) for each in section.value])
            case "examples":
                for kind, text in section.value:
                    yield text if kind.value == "text" else _code(text, "pycon")
            case "admonition":
                text = section.value.description
                yield (
                    _code(text, "pycon")
                    if text.startswith(">>>")
                    else f"**{section.title}:** {text}"
                )
            case kind:
                raise ValueError(f"{member.path} has a section of the unknown kind {kind}.")


def _items(pairs: list[tuple[str, str]]) -> str:
    return "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in pairs)


def _code(text: str, language: str = "python") -> str:
    return f"```{language}\n{text}\n```"


def _link(name: str) -> str:
    anchor = re.sub(r"\W", "", name.lower())
    return f"[{name.rpartition('.')[2]}](#{anchor})"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

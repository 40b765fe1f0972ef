"""Finding every message that the code and the page can show."""

import ast
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import tgir

PACKAGE = Path(tgir.__file__).parent
PAGE = PACKAGE / "server/page"


def catalogue(code):
    return json.loads((PAGE / f"messages/{code}.json").read_bytes())


def in_python():
    for file in sorted(PACKAGE.rglob("*.py")):
        if "Message(" in (source := file.read_text("utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message":
                    yield node.args[0].value


def in_scripts():
    for file in sorted(PAGE.glob("*.js")):
        yield from re.findall(r'(?<![\w.])t\("((?:[^"\\]|\\.)*)"', file.read_text("utf-8"))


def in_markup():
    class Texts(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.extend(
                v for name, v in attributes if name in ("aria-label", "title", "placeholder")
            )

        def handle_data(self, data):
            found.append(data.strip())

    found = []
    Texts().feed((PAGE / "index.html").read_text("utf-8"))
    return filter(None, found)


def all_messages():
    """Those that only join others need no translation."""
    found = dict.fromkeys([*in_markup(), *in_scripts(), *in_python()])
    return [text for text in found if text not in ("{a} {b}", "{a}, {b}")]

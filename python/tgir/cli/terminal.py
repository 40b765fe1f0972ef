"""Results go to stdout; progress, messages and errors to stderr."""

import io
import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tgir.errors import Error, explain

# Captions and file names are data: never markup, emoji codes or terminal escapes.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
PIPE_WIDTH = 10_000
EXAMPLES = 5
INTERRUPTED = 130


def printable(value: object) -> str:
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", _escape, str(value))


def _escape(control: re.Match[str]) -> str:
    return " " if control[0] in "\t\r\n" else ascii(control[0]).strip("'")


def say(message: str) -> None:
    err.print(printable(message), soft_wrap=True)


def say_some(heading: str, items: Sequence[str]) -> None:
    say(f"{heading}: {', '.join(items[:EXAMPLES])}{', ...' * (len(items) > EXAMPLES)}")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=os.fspath))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Only the last column wraps, so that an id can be copied. In a pipe, a row is one line."""
    columns = [Column(header, no_wrap=True, overflow="fold") for header in headers]
    columns[-1].no_wrap = False
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headers))
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if out.is_terminal:
        out.print(table)
        return
    for line in Console(width=PIPE_WIDTH).render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def shown(value: object) -> object:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.2f}" if isinstance(value, float) else value


def print_facts(facts: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        print_table(("", ""), ((k.replace("_", " "), shown(v)) for k, v in facts.items()))


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'Warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}")


_MESSAGES = _Messages()


def run(app: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a caption may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("tgir").addHandler(_MESSAGES)
    logging.getLogger("tgir.runtimes").setLevel(logging.INFO)  # which runner, and slow builds
    logging.getLogger("tgir.index.ingest.actors").setLevel(logging.INFO)
    try:
        app()
    except SystemExit as stop:
        if stop.code == INTERRUPTED and any(
            t.name.startswith("tgir-") for t in threading.enumerate()
        ):
            sys.stdout.flush()
            os._exit(INTERRUPTED)  # all is committed, and Python would wait for those threads
        raise
    except Error as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename or 'a file'}: {explain(error)}.")
        sys.exit(1)

"""The commands' output. Results go to stdout, and progress, messages and errors to stderr."""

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
    """Return a value as one line of text, with its control characters and surrogates escaped."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", _escape, str(value))


def _escape(control: re.Match[str]) -> str:
    return " " if control[0] in "\t\r\n" else ascii(control[0]).strip("'")


def say(message: str) -> None:
    """Print a message for the user on stderr, as one line."""
    err.print(printable(message), soft_wrap=True)


def say_some(heading: str, items: Sequence[str]) -> None:
    """Print a heading and the first few of its items on stderr."""
    say(f"{heading}: {', '.join(items[:EXAMPLES])}{', ...' if len(items) > EXAMPLES else ''}")


def print_json(value: object) -> None:
    """Print a value as indented JSON on stdout, with paths as strings."""
    print(json.dumps(value, indent=2, default=os.fspath))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows as aligned columns on stdout, with no header line if all headers are empty.

    Only the last column wraps, so that an id can be copied. In a pipe, each row is one line.
    """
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
    """Format a value for a table: a list with commas, and a float with two decimals."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.2f}" if isinstance(value, float) else value


def box_text(box: Sequence[float] | None) -> str:
    """Format a box for a table, as four whole numbers. No box gives an empty cell."""
    return " ".join(f"{edge:.0f}" for edge in box or ())


def print_facts(facts: Mapping[str, object], as_json: bool) -> None:
    """Print named values on stdout, as a JSON object or as a table with a line for each."""
    if as_json:
        print_json(facts)
    else:
        print_table(("", ""), ((k.replace("_", " "), shown(v)) for k, v in facts.items()))


def new_app(description: str) -> typer.Typer:
    """Return an empty Typer application, with the settings that tgir's commands share."""
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


class _Messages(logging.Handler):
    """A logging handler that shows the library's log records to the user, on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


_MESSAGES = _Messages()


def run(app: typer.Typer) -> None:
    """Run an application, and turn a `tgir.Error` or `OSError` into one line and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A caption may not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("tgir").addHandler(_MESSAGES)
    # The user should hear which runner was chosen, and why a slow engine build is holding them up.
    logging.getLogger("tgir.runtimes").setLevel(logging.INFO)
    logging.getLogger("tgir.index.ingest.actors").setLevel(logging.INFO)
    try:
        app()
    except SystemExit as stop:
        has_workers = any(thread.name.startswith("tgir-") for thread in threading.enumerate())
        if stop.code == INTERRUPTED and has_workers:
            # Finished work is already committed, and a normal exit would wait for those threads.
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
    except Error as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename or 'a file'}: {explain(error)}.")
        sys.exit(1)

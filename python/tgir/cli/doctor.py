"""The command `tgir doctor`."""

from dataclasses import asdict

import typer

import tgir
from tgir.cli import options
from tgir.cli.terminal import print_facts, say


def doctor(device: options.Device = "auto", as_json: options.Json = False) -> None:
    """Check the driver, libraries, decoders and runner. The status is 1 if something is wrong."""
    diagnosis = tgir.diagnose(device)
    facts = asdict(diagnosis)
    if not as_json:
        del facts["problems"]
    print_facts(facts, as_json)
    for problem in diagnosis.problems:
        say(f"Problem: {problem}")
    if diagnosis.problems:
        raise typer.Exit(1)

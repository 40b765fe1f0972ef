"""Reading the TOML file of `tgir serve --config`.

Its keys are the command's options, which it gives their defaults, and the few settings of the page
that are too long for a command line.
"""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from typer import Context

from tgir.errors import InputError, explain

_Wording = str | dict[str, str]
_PATHS = "cache", "logo", "models"
_ACCESS_RULES = "where", "fields"
_READ = "tgir.site"


class _Link(BaseModel, extra="forbid"):
    label: _Wording
    url: str


class _PageSettings(BaseModel, extra="forbid"):
    title: _Wording | None = None
    credit: _Wording | None = None
    links: list[_Link] | None = None
    labels: dict[str, _Wording] | None = None


def read_site_file(context: Context, path: Path | None) -> Path | None:
    """Make a file's values the defaults of the command's other options. It is an option's callback.

    Raises:
        InputError: The file is not TOML, or has a key or a value that the command does not take.
    """
    if path is None:
        return None
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {explain(error)}.") from error
    options = {
        _key(each.opts[0]): each for each in context.command.params if each.opts[0][0] == "-"
    }
    known = [*options.keys() - {"config"}, *_PageSettings.model_fields]
    defaults, page = dict[str, Any](), dict[str, Any]()
    for typed, value in content.items():
        if (key := _key(typed)) not in known:
            near = difflib.get_close_matches(key, known, 1)
            remedy = f"Is it {near[0]}?" if near else "See `tgir serve --help`."
            raise InputError(f"{path} has the unknown key {typed!r}. {remedy}")
        if key in _PageSettings.model_fields:
            own = page
        else:
            option, items = options[key], value if isinstance(value, list) else [value]
            is_one = not isinstance(value, list) or option.multiple
            if not (is_one and all(isinstance(item, str | int | float) for item in items)):
                raise InputError(f"{typed} in {path} cannot be {value!r}. See `tgir serve --help`.")
            # As text, each value is checked just as it would be on the command line.
            texts = [
                str(path.parent / Path(str(i)).expanduser() if key in _PATHS else i) for i in items
            ]
            own, key, value = defaults, str(option.name), texts if option.multiple else texts[0]
        if key in own:
            raise InputError(f"{path} gives {typed} twice. Give it once.")
        own[key] = value
    try:
        context.meta[_READ] = _PageSettings(**page).model_dump(exclude_none=True)
    except ValidationError as error:
        raise InputError(
            f"{path}: {explain(error)}. A key that follows [[links]] or [labels] belongs to that."
        ) from error
    context.default_map = defaults
    return path


def page_settings(context: Context) -> dict[str, Any]:
    """Return the file's settings that are not options' defaults. Call it from the command.

    Raises:
        InputError: The command line would replace the file's rules on what may be shown.
    """
    for name in _ACCESS_RULES:
        source = context.get_parameter_source(name)
        if name in (context.default_map or {}) and source and source.name == "COMMANDLINE":
            raise InputError(
                f"--{name} would replace the file's {name}. Give it in only one place."
            )
    return dict(context.meta.get(_READ, {}))


def _key(spelling: str) -> str:
    return spelling.removeprefix("--").replace("-", "_").lower()

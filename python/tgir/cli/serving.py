"""The command `tgir serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import tgir
from tgir.cli import options
from tgir.cli.site_file import page_settings, read_site_file
from tgir.cli.terminal import printable, say
from tgir.store.filters import comparable
from tgir.text.spelling import counted


def serve(
    context: Context,
    path: options.IndexPath,
    config: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            is_eager=True,
            callback=read_site_file,
            help="A TOML file with any of these options, and the page's links and labels.",
        ),
    ] = None,
    where: options.Where = None,
    fields: Annotated[
        list[str] | None, Option(metavar="A,B", help="Show only these fields of the metadata.")
    ] = None,
    public: Annotated[
        bool, Option("--public", help="Answer anyone, with no token. It needs --fields.")
    ] = False,
    host: Annotated[str, Option(help="Any but loopback needs a token, or --public.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="TGIR_TOKEN", help="A secret that every caller must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also answer to this host name. Needs a token or --public."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="A IIIF viewer's site, such as https://viewer.example.org."),
    ] = None,
    url: Annotated[
        str | None, Option(help="The public address behind a proxy, for links in manifests.")
    ] = None,
    title: Annotated[
        str | None, Option(help="The page's title. The default is the index's name.")
    ] = None,
    credit: Annotated[str | None, Option(help="A credit for the page and manifests.")] = None,
    logo: Annotated[Path | None, Option(help="A picture to show beside the title.")] = None,
    colour: Annotated[str | None, Option(help="The archive's colour, such as '#1d5a8a'.")] = None,
    record_link: Annotated[
        str | None,
        Option(metavar="URL", help="A record's address in your catalogue, with {id} or {FIELD}."),
    ] = None,
    metrics_token: Annotated[
        str | None, Option(envvar="TGIR_METRICS_TOKEN", help="A secret for /metrics.")
    ] = None,
    count_unanswered: Annotated[
        bool | None, Option(help="Count the words that found nothing, for staff. It is off.")
    ] = None,
    zoom: Annotated[
        bool | None,
        Option(help="Show originals in full, or only up to 1,600 px. It is off with --public."),
    ] = None,
    duplicates: Annotated[
        bool | None, Option(help="Offer the list of duplicates. It is off with --public.")
    ] = None,
    max_upload_mb: Annotated[float | None, Option(help="Upload limit. The default is 32.")] = None,
    max_upload_megapixels: Annotated[
        float | None, Option(help="Upload limit. The default is 100.")
    ] = None,
    max_k: Annotated[int | None, Option(help="Hits per request. The default is 200.")] = None,
    workers: Annotated[
        int | None, Option(help="Searches of one kind at once. The default is 2.")
    ] = None,
    queue: Annotated[
        int | None, Option(help="Searches of one kind that may wait. The default is 32.")
    ] = None,
    cache: Annotated[Path | None, Option(help="The folder for thumbnails.")] = None,
    cache_mb: Annotated[float | None, Option(help="Cache limit. The default is 2,000.")] = None,
    changes: options.RankingChanges = None,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """Serve a search page and a read-only HTTP API."""
    try:
        from tgir import server
    except ModuleNotFoundError as error:
        raise tgir.InputError(
            f"This command needs {error.name}. In tgir's checkout, run: pip install '.[serve]'"
        ) from error

    chosen: dict[str, Any] = {
        "origins": tuple(allow_origin or ()),
        "url": url,
        "title": title,
        "credit": credit,
        "logo": logo,
        "colour": colour,
        "record_link": record_link,
        "metrics_token": metrics_token,
        "count_unanswered": count_unanswered,
        "zoom": zoom,
        "duplicates": duplicates,
        "max_upload_mb": max_upload_mb,
        "max_upload_megapixels": max_upload_megapixels,
        "max_k": max_k,
        "workers": workers,
        "queue": queue,
        "cache": cache,
        "cache_mb": cache_mb,
    }
    given = page_settings(context) | {key: each for key, each in chosen.items() if each is not None}
    given["links"] = tuple(server.Link(**link) for link in given.get("links", ()))
    settings = server.Settings(token=token, public=public, hosts=tuple(allow_host or ()), **given)

    def announce(address: str) -> None:
        print(printable(f"Serving {path} at {address}"), flush=True)

    with tgir.Index.open(
        path, ranking=options.changes(changes), device=device, models=models
    ) as archive:
        server.serve(
            _restricted(archive, options.conditions(where), fields), host, port, settings, announce
        )


def _restricted(
    archive: tgir.Index, where: dict[str, list[object]], fields: list[str] | None
) -> tgir.Index:
    """Return the view that --where and --fields describe, and print how much it shows.

    With neither option, return the whole index.
    """
    if not where and fields is None:
        return archive
    known, shown = archive.fields(), None
    if fields is not None:  # A field's own name may have a comma, and is then not split.
        lists = ([text] if comparable(text) in known else text.split(",") for text in fields)
        shown = [name for names in lists for name in names if name.strip()]
    if total := len(archive):
        archive.get_many([], where)  # This refuses a filter on a field that no record has.
        if unknown := [name for name in where if name not in known]:
            raise tgir.InputError(
                f"An access rule names a column exactly, and no record has {unknown[0]!r}. "
                f"The fields are: {', '.join(known) or 'none'}."
            )
    view = archive.restricted(where, shown)
    names = ", ".join(view.fields()) or "none"
    say(f"Showing {len(view):,} of {counted(total, 'record')}. Fields: {names}.")
    return view

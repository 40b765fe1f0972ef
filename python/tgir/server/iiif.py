"""The routes for IIIF viewers: hits as a manifest, and pictures by level 0 of the Image API."""

import base64
import re
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse

import tgir
from tgir.render.iiif import CONTEXT, Json, hits_manifest
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.languages import Asked
from tgir.server.pictures import PictureResponder
from tgir.server.records import JPEG, require_record, title_of
from tgir.server.searching import Parameters, SearchRunner, for_export
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.thumbnails import SIDES, TILES, fit_within
from tgir.server.tiles import TILE_SIDE, Size, scale_factors, tile_name

IMAGE_CONTEXT = "http://iiif.io/api/image/3/context.json"
SERVICE = {"type": "ImageService3", "profile": "level0"}

# An id goes into a path as base64url, because proxies decode %2F and tidy dots and slashes.
Name = Annotated[str, Path(description="A record's id, in unpadded base64url.")]


def iiif_routes(
    index: tgir.Index,
    settings: Settings,
    searches: SearchRunner,
    pictures: PictureResponder,
    lanes: Lanes,
) -> APIRouter:
    """Build the router for the routes under /iiif."""
    router, default_k = APIRouter(prefix="/iiif"), min(10, settings.max_k)

    def base_of(request: Request) -> str:
        """Return the public address of /iiif, with which all links in an answer start."""
        # Starlette's own `base_url` leaves out the path at which an application is mounted.
        own = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
        return f"{(settings.url or own).rstrip('/')}/iiif"

    async def named_record(name: Name) -> tgir.StoredRecord:
        """Look up the record whose id a path holds in base64url, or answer 404."""
        try:
            record_id = base64.urlsafe_b64decode(f"{name}==").decode()
        except ValueError:
            record_id = ""
        return await lanes.run(Lane.LOOKUP, lambda: require_record(index, record_id))

    def is_tiled(record: tgir.StoredRecord) -> bool:
        pixels = record.size[0] * record.size[1]
        return settings.allows_zoom and pixels <= index.settings.max_megapixels * 1e6

    @router.get("/search")
    async def iiif_search(
        request: Request,
        language: Asked,
        parameters: Parameters,
        id: shapes.QueryId = None,
        k: Annotated[int, shapes.how_many(MOST_HITS)] = default_k,
        examples: shapes.Examples = False,
    ) -> Response:
        """Search as GET /api/search does, and return the hits as a IIIF Presentation 3 manifest.

        A manifest cannot be empty, so a search with no hits answers 404.
        """
        base, words = base_of(request), request.query_params.get("text")

        def manifest(hits: list[tgir.Hit]) -> Response:
            if not (hits := for_export(index, language, parameters.like if examples else [], hits)):
                raise HTTPException(404, "Nothing was found, and a manifest cannot be empty.")
            content = hits_manifest(
                index,
                hits,
                f"{base}/search?{request.url.query}",
                label=": ".join(filter(None, [title_of(index, settings, language), words])),
                credit=language.choose(settings.credit),
                local=partial(_image_resources, base),
                # A record's own image service would give readers its full resolution.
                link_to_sources=settings.allows_zoom,
            )
            return _linked_data(content, CONTEXT)

        return await searches.search(request, parameters, id, k, manifest)

    @router.get("/image/{name}/info.json")
    async def iiif_info(
        request: Request, record: Annotated[tgir.StoredRecord, Depends(named_record)]
    ) -> Response:
        """List the sizes and tiles of a record's picture, as a IIIF Image 3 service of level 0."""
        sizes = sorted({fit_within(record.size, side) for side in SIDES.values()})
        info = {
            "@context": IMAGE_CONTEXT,
            "id": _service_address(base_of(request), record),
            **SERVICE,
            "protocol": "http://iiif.io/api/image",
            **_sides(record.size),
            "maxWidth": SIDES["large"],
            "maxHeight": SIDES["large"],
            "sizes": list(map(_sides, sizes)),
        }
        if is_tiled(record):
            info["tiles"] = [{"width": TILE_SIDE, "scaleFactors": scale_factors(record.size)}]
        return _linked_data(info, IMAGE_CONTEXT)

    @router.get(
        "/image/{name}/{region}/{size}/0/default.jpg",
        response_class=Response,
        responses={**JPEG, 202: {}, 304: {}},
    )
    async def iiif_image(
        request: Request,
        record: Annotated[tgir.StoredRecord, Depends(named_record)],
        region: Annotated[str, Path(pattern=r"^(full|[0-9]{1,9}(,[0-9]{1,9}){3})$")],
        size: Annotated[str, Path(pattern=r"^(max|[0-9]{1,9},[0-9]{0,9})$")],
        wait: shapes.Wait = True,
    ) -> Response:
        """Get a record's picture as a JPEG, in a size or tile that its info.json lists.

        The first tile of a picture is slow, because the whole original is cut into tiles then.
        """
        whole = (0, 0, *record.size)
        part = whole if region == "full" else _numbers(region)
        wanted = fit_within(part[2:], SIDES["large"]) if size == "max" else _numbers(size)
        for kind, side in SIDES.items():
            if part == whole and wanted[0] == fit_within(record.size, side)[0]:
                return await pictures.answer(request, record, kind, wait=wait)
        if not (is_tiled(record) and (tile := tile_name(record.size, part, wanted))):
            raise HTTPException(404, "There is no such size or tile. See the image's info.json.")
        return await pictures.answer(request, record, TILES, tile=tile, wait=wait)

    return router


def _service_address(base: str, record: tgir.StoredRecord) -> str:
    """Return the address of a record's image service, under the address `base` of /iiif."""
    return f"{base}/image/{base64.urlsafe_b64encode(record.id.encode()).decode().rstrip('=')}"


def _image_resources(base: str, record: tgir.StoredRecord) -> tuple[Json, Json]:
    """Return the IIIF image resources for a record's large picture and for its thumbnail."""
    service = _service_address(base, record)

    def image(side: int) -> Json:
        width, height = size = fit_within(record.size, side)
        address = f"{service}/full/{width},{height}/0/default.jpg"
        return {"id": address, "type": "Image", "format": "image/jpeg", **_sides(size)}

    return image(SIDES["large"]) | {"service": [{"id": service, **SERVICE}]}, image(SIDES["small"])


def _sides(size: Size) -> Json:
    return {"width": size[0], "height": size[1]}


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", text)))


def _linked_data(content: Json, context: str) -> Response:
    """Build a JSON-LD response whose media type names the IIIF `context`."""
    return JSONResponse(content, media_type=f'application/ld+json;profile="{context}"')

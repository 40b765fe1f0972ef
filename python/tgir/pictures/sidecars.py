"""The orientation in an XMP sidecar, where programs that leave originals alone record a turn."""

import os
from pathlib import Path, PurePath

from tgir.errors import explain
from tgir.pictures.xmp import MOST_PACKET_BYTES, xmp_properties


def orientation_beside(picture: Path) -> int:
    """Return the EXIF orientation that a local file's sidecar states, or 0 if there is none.

    Raises:
        OSError: There is a sidecar, and it cannot be read.
    """
    for name in (str(picture), str(picture).removesuffix(picture.suffix)):
        for sidecar in (f"{name}.xmp", f"{name}.XMP"):
            if os.path.isfile(sidecar):  # noqa: PTH113 (pathlib raises for a name that is too long)
                return orientation_in_sidecar(_packet_in(Path(sidecar)), sidecar, picture)
    return 0


def orientation_in_sidecar(packet: bytes, sidecar: str, picture: PurePath) -> int:
    """Return the EXIF orientation, from 1 to 8, that a sidecar states for a picture, or else 0.

    Args:
        packet: The sidecar's content.
        sidecar: Its name. One such as `a.xmp` may be for `a.nef`, and not for the `a.jpg` beside
            it, whose pixels are upright already.
        picture: The picture's path.
    """
    said = xmp_properties(packet)
    if PurePath(sidecar).stem.lower() != picture.name.lower():
        owners = said.get("photoshop:SidecarForExtension") or said.get("crs:RawFileName") or []
        if any(
            f".{owner.rpartition('.')[2].lower()}" != picture.suffix.lower() for owner in owners
        ):
            return 0
    stated = said.get("tiff:Orientation", [""])[0].strip()
    return int(stated) if stated in tuple("12345678") else 0


def _packet_in(sidecar: Path) -> bytes:
    try:
        with sidecar.open("rb") as file:
            return file.read(MOST_PACKET_BYTES)
    except OSError as error:
        raise OSError(f"its sidecar {sidecar.name} cannot be read ({explain(error)})") from error

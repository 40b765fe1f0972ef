"""The native libraries that only some pictures need, and what to do when one does not load.

Each is imported when it is first used, so that a broken one fails only its own pictures.
"""

import importlib
import re
from dataclasses import dataclass
from typing import Any

from tgir.errors import InputError, explain

# This matches the dynamic linker's message for a missing library. It does not match a wheel's own
# libraries, which have a hash in their names, as in libheif-65decb9a.so.
_MISSING_SYSTEM_LIBRARY = re.compile(
    r"(?<![\w/])(lib[\w+]+\.so[.\d]*): cannot open shared object file"
)
_SYSTEM_PACKAGES = {"libexpat.so.1": "`apt install libexpat1` or `dnf install expat`"}


class NotInstalledError(InputError):
    """The error for a library whose extra has not been installed."""


@dataclass(frozen=True)
class Library:
    """A Python module that wraps native code."""

    purpose: str
    """What needs the library, such as a file format, as an error message names it."""
    module: str
    package: str
    """The name under which pip installs the module."""
    extra: str | None = None
    """The extra of tgir that installs it, if a plain install does not."""
    extension: str | None = None
    """The module's compiled part, if importing `module` would hide that this part does not load."""

    def load(self) -> Any:
        """Import the module, or raise an InputError that names the cause and the remedy."""
        try:
            module = importlib.import_module(self.module)
            if self.extension:
                importlib.import_module(self.extension)
        except Exception as error:  # Importing runs the package's code, which may raise anything.
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == self.module
            if is_absent and self.extra:
                raise NotInstalledError(
                    f"{self.purpose} needs the extra `{self.extra}`. "
                    f"In tgir's checkout, run: pip install '.[{self.extra}]'"
                ) from None
            raise InputError(
                f"{self.purpose} needs {self.package}, which does not load ({explain(error)}). "
                f"{self._remedy(error)}"
            ) from error
        return module

    def problem(self) -> str | None:
        """Say why the library does not load, or return None if it does or is an absent extra."""
        try:
            self.load()
        except NotInstalledError:
            return None
        except InputError as error:
            return str(error)
        return None

    def _remedy(self, error: Exception) -> str:
        if not (missing := _MISSING_SYSTEM_LIBRARY.search(str(error))):
            return f"Run `pip install --force-reinstall {self.package}`."
        if commands := _SYSTEM_PACKAGES.get(missing[1]):
            return f"Install the system's {missing[1]}, with {commands}."
        return f"Install the system's package that holds {missing[1]}."


GDAL = Library("JPEG 2000", "rasterio", package="rasterio")
HEIF = Library(
    "HEIC", "pillow_heif", package="pillow-heif", extra="formats", extension="_pillow_heif"
)
PDFIUM = Library("PDF", "pypdfium2", package="pypdfium2", extra="formats")
LIBRAW = Library("DNG or another raw file", "rawpy", package="rawpy", extra="formats")
PILLOW_CODECS = {
    "AVIF": Library("AVIF", "PIL._avif", package="pillow"),
    "WEBP": Library("WebP", "PIL._webp", package="pillow"),
}
IMAGECODECS = tuple(
    Library(purpose, f"imagecodecs._{codec}", package="imagecodecs")
    for codec, purpose in {
        "cms": "A colour profile",
        "deflate": "TIFF with Deflate",
        "imcd": "TIFF with LZW or packed samples",
        "jpeg2k": "JPEG 2000 with a palette or subsampling",
        "jpeg8": "Lossless or deep JPEG, and TIFF with JPEG",
        "jpegxl": "JPEG XL",
        "lzma": "TIFF with LZMA",
        "png": "16-bit PNG",
        "tiff": "Compressed TIFF",
        "webp": "WebP",
        "zstd": "TIFF with Zstandard",
    }.items()
)
DECODERS = (GDAL, HEIF, PDFIUM, LIBRAW, *PILLOW_CODECS.values(), *IMAGECODECS)


def explain_decoding(error: Exception) -> str:
    """Give one line on why decoding failed.

    imagecodecs swaps a codec that does not load for a stub, whose ImportError leaves out the
    cause. Importing the codecs again brings that out.
    """
    if isinstance(error, ImportError):
        problems = filter(None, (codec.problem() for codec in IMAGECODECS))
        return " ".join(problems) or explain(error)
    return explain(error)

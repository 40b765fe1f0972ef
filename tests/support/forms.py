"""Ways to store 8-bit samples, by name. Each gives a file's bytes."""

import io

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageCms

from support.pictures import encoded


def tiff(samples, **options):
    file, kind = io.BytesIO(), "rgb" if samples.ndim == 3 else "minisblack"
    tifffile.imwrite(file, samples, **{"photometric": kind, **options})
    return file.getvalue()


def deep(samples, white=65535):
    return (samples / 255 * white).round().astype(np.uint16)


def pillow(format, mode=None, **options):
    return lambda samples: encoded(Image.fromarray(samples).convert(mode), format, **options)


def jp2(samples, **options):
    return imagecodecs.jpeg2k_encode(samples, level=0, reversible=True, **options)


def opaque(samples):
    return np.dstack(
        [samples, np.full_like(samples, np.iinfo(samples.dtype).max, shape=samples.shape[:2])]
    )


def lab(samples):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    return ImageCms.profileToProfile(Image.fromarray(samples), *profiles, outputMode="LAB")


def deep_lab(samples):
    stored = tifffile.imread(io.BytesIO(encoded(lab(samples), "TIFF")))
    return tiff(stored * np.array([257, 256, 256], np.uint16), photometric="cielab")


def pyramid(samples):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(samples, photometric="rgb", tile=(64, 64), subifds=1)
        writer.write(samples[::2, ::2], photometric="rgb", tile=(64, 64), subfiletype=1)
    return file.getvalue()


LOSSLESS = {
    "tiff": tiff,
    "tiff lzw": lambda s: tiff(s, compression="lzw", predictor=True, rowsperstrip=1),
    "tiff deflate tiled": lambda s: tiff(s, compression="zlib", tile=(48, 64)),
    "tiff planar": lambda s: tiff(s.transpose(2, 0, 1), planarconfig="separate"),
    "tiff pyramid": pyramid,
    "bigtiff big-endian": lambda s: tiff(s, bigtiff=True, byteorder=">"),
    "tiff 12 packed": lambda s: tiff(deep(s, 4095), bitspersample=12),
    "tiff 12 in 16": lambda s: tiff(deep(s, 4095), compression="lzw", byteorder=">"),
    "tiff 16 big-endian": lambda s: tiff(deep(s), byteorder=">"),
    "tiff 16 planar tiled": lambda s: tiff(
        deep(s).transpose(2, 0, 1), planarconfig="separate", tile=(32, 32)
    ),
    "tiff 16 alpha": lambda s: tiff(opaque(deep(s)), extrasamples=[2]),
    "tiff 16 infrared": lambda s: tiff(deep(np.dstack([s, s[..., 0] // 9])), extrasamples=[0]),
    "tiff 16 cmyk": lambda s: tiff(deep(~opaque(s)), photometric="separated"),
    "tiff float": lambda s: tiff(s / np.float32(255)),
    "png": pillow("PNG"),
    "png alpha": pillow("PNG", "RGBA"),
    "png 16": lambda s: imagecodecs.png_encode(deep(s)),
    "png 12 in 16": lambda s: imagecodecs.png_encode(deep(s, 4095)),
    "jp2": pillow("JPEG2000"),
    "jp2 tiled": pillow("JPEG2000", tile_size=(128, 128)),
    "jp2 one resolution": pillow("JPEG2000", num_resolutions=1),
    "jp2 codestream": pillow("JPEG2000", no_jp2=True),
    "jp2 alpha": pillow("JPEG2000", "RGBA"),
    "jp2 16": lambda s: jp2(deep(s)),
    "jp2 12 in 16": lambda s: jp2(deep(s, 4095)),
    "webp": pillow("WEBP", lossless=True, method=0),
}
GREY = {
    "grey tiff": tiff,
    # tifffile swaps the bytes before it packs them, which it should not.
    "grey tiff 12 packed big-endian": lambda s: tiff(
        deep(s, 4095).byteswap(), bitspersample=12, byteorder=">"
    ),
    "grey tiff 12 in 16": lambda s: tiff(deep(s, 4095)),
    "grey tiff 16 white at zero": lambda s: tiff(deep(~s), photometric="miniswhite"),
    "grey tiff 16 alpha": lambda s: tiff(
        opaque(deep(s)), photometric="minisblack", extrasamples=[2]
    ),
    "grey png palette": pillow("PNG", "P"),
    "grey png 12 in 16": lambda s: imagecodecs.png_encode(deep(s, 4095)),
    "grey jp2 12": lambda s: jp2(deep(s, 4095), bitspersample=12),
    "grey jp2 12 in 16": lambda s: jp2(deep(s, 4095)),
}
LOSSY = {
    "jpeg progressive": pillow("JPEG", progressive=True),
    "jpeg cmyk": pillow("JPEG", "CMYK"),
    "tiff jpeg": lambda s: tiff(s, compression="jpeg", tile=(64, 64)),
    "tiff lab": lambda s: encoded(lab(s), "TIFF"),
    "tiff 16 lab": deep_lab,
    "png palette": lambda s: encoded(Image.fromarray(s).quantize()),
    "jp2 lossy": pillow("JPEG2000", irreversible=True, quality_layers=[20]),
    "jp2 ycc": pillow("JPEG2000", "YCbCr"),
    "jp2 cmyk": pillow("JPEG2000", "CMYK"),
    "webp lossy": pillow("WEBP"),
}

"""Ways to store 8-bit samples, by name. Each gives a file's bytes."""

import io
import struct
import zlib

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


def frames(*pictures):
    """A TIFF of these samples, each with its options."""
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for samples, options in pictures:
            writer.write(np.asarray(samples), **{"photometric": "rgb", "metadata": None, **options})
    return file.getvalue()


def without_tag(content, code):
    with tifffile.TiffFile(io.BytesIO(content)) as opened:
        at = opened.pages[0].tags[code].offset
    return content[:at] + b"\xe8\xfd" + content[at + 2 :]  # a private one's number


def thumbnail(samples):
    return np.asarray(Image.fromarray(samples).resize([side // 4 for side in samples.shape[1::-1]]))


def linear(samples):
    """In 16 bits, by the inverse of sRGB's curve."""
    shares = samples / 255
    return deep(255 * np.where(shares < 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4))


def palette_tiff(samples, scale):
    image = Image.fromarray(samples).quantize()
    colours = np.resize(np.array(image.getpalette(), np.uint16), (256, 3)).T * np.uint16(scale)
    return tiff(np.asarray(image), photometric="palette", colormap=colours)


def palette_jp2(samples):
    image = Image.fromarray(samples).quantize()
    plain = jp2(np.asarray(image), codecformat="jp2")

    def box(kind, content):
        return (len(content) + 8).to_bytes(4) + kind + content

    start, end = plain.index(b"jp2h") - 4, plain.index(b"jp2c") - 4
    header = plain[start + 8 : start + 30] + box(b"colr", b"\1\0\0\0\0\0\x10")
    header += box(b"pclr", b"\1\0\3\7\7\7" + bytes(image.getpalette()).ljust(768))
    header += box(b"cmap", b"\0\0\1\0\0\0\1\1\0\0\1\2")
    return plain[:start] + box(b"jp2h", header) + plain[end:]


def ycbcr_420(samples):
    """Each unit is four lumas and two chromas."""
    height, width = (side + side % 2 for side in samples.shape[:2])
    ycc = np.asarray(Image.fromarray(samples).convert("YCbCr").crop((0, 0, width, height)))
    squares = ycc.reshape(height // 2, 2, width // 2, 2, 3).transpose(0, 2, 4, 1, 3)
    units = np.dstack([squares[:, :, 0].reshape(height // 2, -1, 4), squares[:, :, 1:, 0, 0]])
    plain = tiff(np.resize(units, samples.shape), photometric="ycbcr", subsampling=(1, 1))
    with tifffile.TiffFile(file := io.BytesIO(plain)) as opened:
        opened.pages[0].tags["YCbCrSubSampling"].overwrite((2, 2))
    return file.getvalue()


def psd(samples):
    """With a saved selection, which is no alpha."""
    planes = np.dstack([samples, samples[..., 0] // 9]).transpose(2, 0, 1)
    header = struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 4, *samples.shape[:2], 8, 3)
    return header + planes.tobytes()


def dng(samples, **options):
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Scanner")]
    preview = {"subfiletype": 1, "subifds": 1, "extratags": tags}
    scan = {"photometric": "linear_raw", "planarconfig": "contig", "extrasamples": False, **options}
    return frames((thumbnail(samples), preview), (linear(samples), scan))


def pdf_with_forms(samples, placings):
    """A page of 200 × 150 points, with a picture inside form XObjects that are nested.

    Each of `placings`, from the outermost form inwards, is a pair of PDF matrices: the one under
    which the form is drawn, and its own /Matrix. The picture is the innermost's unit square.
    """
    height, width = samples.shape[:2]

    def stream(entries, content):
        return f"<<{entries} /Length {len(content)}>> stream\n".encode() + content + b"\nendstream"

    def holding(number):
        return f"/Resources <</XObject <</Inner {number} 0 R>>>>"

    drawings = [f"{drawn} cm /Inner Do".encode() for drawn, _ in placings] + [b"/Inner Do"]
    form = "/Subtype /Form /BBox [-9999 -9999 9999 9999]"
    picture = f"/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceRGB"
    objects = [
        b"<</Type /Catalog /Pages 2 0 R>>",
        b"<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /MediaBox [0 0 200 150] /Contents 4 0 R {holding(5)}>>".encode(),
        stream("", drawings[0]),
        *(
            stream(f"{form} /Matrix [{own}] {holding(6 + depth)}", drawings[depth + 1])
            for depth, (_, own) in enumerate(placings)
        ),
        stream(f"{picture} /BitsPerComponent 8", samples.tobytes()),
    ]
    body, table = b"%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n".encode() + content + b"\nendobj\n"
    trailer = f"trailer <</Size {len(objects) + 1} /Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"
    return body + (table + trailer).encode()


def png_chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def with_profile(png, profile):
    return png[:33] + png_chunk(b"iCCP", b"name\0\0" + zlib.compress(profile)) + png[33:]


LINEAR = imagecodecs.cms_profile("linearrgb")
ADOBE = imagecodecs.cms_profile("adobergb")


def adobe(samples):
    srgb = imagecodecs.cms_profile("srgb")
    return imagecodecs.cms_transform(samples, srgb, ADOBE, colorspace="rgb", outcolorspace="rgb")


LOSSLESS = {
    "tiff with an undeclared channel": lambda s: without_tag(
        tiff(np.dstack([s, s[..., 0] // 9])), 338
    ),
    "tiff with no photometric": lambda s: without_tag(tiff(s), 262),
    "tiff in a subifd": lambda s: frames((thumbnail(s), {"subfiletype": 1, "subifds": 1}), (s, {})),
    "tiff after a flagged thumbnail": lambda s: frames((thumbnail(s), {"subfiletype": 1}), (s, {})),
    "jpeg lossless": lambda s: imagecodecs.jpeg8_encode(s, lossless=True),
    "jpeg xl": lambda s: imagecodecs.jpegxl_encode(s, lossless=True, effort=1),
    "jpeg xl 16 in boxes": lambda s: imagecodecs.jpegxl_encode(
        deep(s), lossless=True, effort=1, usecontainer=True
    ),
    "psd": psd,
    "jp2 infrared": lambda s: jp2(np.dstack([s, s[..., 0] // 9]), codecformat="j2k"),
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
    "tiff palette": lambda s: palette_tiff(s, 257),
    "tiff palette of bytes": lambda s: palette_tiff(s, 1),
    "tiff ycbcr": pillow("TIFF", "YCbCr"),
    "tiff ycbcr subsampled": ycbcr_420,
    "tiff linear": lambda s: tiff(linear(s), iccprofile=LINEAR),
    "png linear": lambda s: with_profile(imagecodecs.png_encode(linear(s)), LINEAR),
    "jpeg adobe rgb": lambda s: pillow("JPEG", icc_profile=ADOBE)(adobe(s)),
    "jp2 palette": palette_jp2,
    "avif": pillow("AVIF", speed=10),
    "mpo": lambda s: pillow("MPO", save_all=True, append_images=[Image.fromarray(thumbnail(s))])(s),
    "pdf": pillow("PDF", resolution=300),
    "dng": dng,
    "dng deflated": lambda s: dng(s, compression="zlib"),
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

"""The file suffixes that mark a file as a picture."""

FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "TIFF": (".tif", ".tiff", ".ptif", ".btf", ".tf8", ".fff"),
    "PNG": (".png",),
    "JPEG 2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    "JPEG XL": (".jxl",),
    "WebP": (".webp",),
    "AVIF": (".avif",),
    "HEIC": (".heic", ".heif", ".hif"),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "PNM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "PSD": (".psd",),
    "DNG": (".dng",),
    "PDF": (".pdf",),
}
"""The suffixes of each format that tgir decodes."""
# Files in these formats are tried too, so that each that cannot be read is listed with its reason.
OTHER_FORMATS = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf"),
    *(".raw", ".rw2", ".srw", ".x3f", ".djv", ".djvu", ".ecw", ".eps", ".exr", ".fpx", ".jb2"),
    *(".jls", ".jpm", ".jxr", ".pcd", ".pct", ".pcx", ".pict", ".psb", ".sid", ".tga", ".xcf"),
)
SUFFIXES = (*(suffix for suffixes in FORMATS.values() for suffix in suffixes), *OTHER_FORMATS)

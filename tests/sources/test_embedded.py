"""With no catalogue, a file's own caption and keywords are used."""

import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

import tgir
from support.forms import tiff
from support.pictures import encoded, noise

PICTURE = Image.fromarray(noise(0))


def xmp(caption, keywords=("trams", "Köln")):
    items = "".join(f"<r:li>{word}</r:li>" for word in keywords)
    return f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
    <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <r:Description xmlns:d="http://purl.org/dc/elements/1.1/"><d:description><r:Alt>
    <r:li xml:lang="fr">Dépôt</r:li><r:li xml:lang="x-default">{caption}</r:li>
    </r:Alt></d:description>
    <d:subject><r:Bag>{items}</r:Bag></d:subject></r:Description></r:RDF></x:xmpmeta>""".encode()


def iptc(caption, encoding="utf-8"):
    fields = [
        (number, text.encode(encoding))
        for number, text in ((120, caption), (25, "trams"), (25, "Köln"))
    ]
    return b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(text)) + text for n, text in fields)


def jpeg_with_iptc(block, **options):
    resource = b"Photoshop 3.0\08BIM\4\4\0\0" + len(block).to_bytes(4) + block
    plain = encoded(PICTURE, "JPEG", **options)
    return plain[:2] + b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource + plain[2:]


def exif(description, make="Zeiss", model="Ikon 7"):
    (tags := Image.Exif()).update({270: description.encode(), 271: make, 272: model})
    return tags


def png_with(packet):
    (chunks := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet.decode())
    return encoded(PICTURE, pnginfo=chunks)


def jp2_with(packet):
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + packet
    return encoded(PICTURE, "JPEG2000") + (len(box) + 4).to_bytes(4) + box


def tiff_with(code, content):
    return tiff(np.asarray(PICTURE), extratags=[(code, "B", len(content), content)])


@pytest.fixture
def read(tmp_path):
    def read(**files):
        (folder := tmp_path / "scans").mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name.replace("_", ".")).write_bytes(content)
        return tgir.read_collection(folder)

    return read


FILES = {
    "iptc": {"a_jpg": jpeg_with_iptc(iptc("Straße"))},
    "old iptc": {"a_jpg": jpeg_with_iptc(iptc("Straße", "cp1252"), exif=exif("Older"))},
    "xmp first": {"a_jpg": jpeg_with_iptc(iptc("Older"), xmp=xmp("Straße"))},
    "junk in xmp": {"a_jpg": jpeg_with_iptc(iptc("Straße"), xmp=xmp("SONY DSC"))},
    "broken xmp": {"a_jpg": jpeg_with_iptc(iptc("Straße"), xmp=b"<x")},
    "tiff xmp": {"a_tif": tiff_with(700, xmp("Straße"))},
    "tiff iptc": {"a_tif": tiff_with(33723, iptc("Straße"))},
    "png": {"a_png": png_with(xmp("Straße"))},
    "webp": {"a_webp": encoded(PICTURE, "WEBP", xmp=xmp("Straße"))},
    "avif": {"a_avif": encoded(PICTURE, "AVIF", xmp=xmp("Straße"))},
    "jp2": {"a_jp2": jp2_with(xmp("Straße"))},
    "sidecar": {"a_png": png_with(xmp("Older")), "a_png_xmp": xmp("Straße")},
    "short sidecar": {"a_gif": encoded(PICTURE, "GIF"), "A_XMP": xmp("Straße")},
}


@pytest.mark.parametrize("kind", FILES)
def test_the_caption_and_keywords_are_found(read, kind):
    (record,) = read(**FILES[kind])
    assert (record.caption, record.metadata) == ("Straße", {"keywords": ["trams", "Köln"]})


@pytest.mark.parametrize(
    "text",
    ["Köln, 1938", "1938", "A man with a camera", "Kodak factory", "Created equal", "路面電車"],
)
@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_an_exif_description_is_a_caption(read, text, format):
    assert read(a_tif=encoded(PICTURE, format, exif=exif(text)))[0].caption == text


@pytest.mark.parametrize(
    "text",
    [
        "OLYMPUS DIGITAL CAMERA         ",
        "KODAK Digital Still Camera",
        "<Digimax S500 / Kenox S500>",
        "ZEISS IKON 7",
        "DCIM\\100GOPRO",
        "DSC_0042",
        "Created with GIMP",
        "File written by Adobe Photoshop 4.0",
        "LEAD Technologies Inc. V1.01",
        "ImageJ=1.53\nunit=inch",
        '{"shape": [6, 6, 3]}',
        "   ",
    ],
)
def test_what_a_machine_wrote_is_none(read, text):
    assert read(a_jpg=encoded(PICTURE, "JPEG", exif=exif(text)))[0].caption is None


def test_a_sidecar_is_followed_and_replaces_nobody_elses_field(read, empty):
    empty.add(read(a_png=encoded(PICTURE)))
    empty.update("a.png", metadata={"access": "closed"})
    assert empty.add(read(a_xmp=xmp("Trams", ["depot"]))).updated == 1
    stored = empty.get("a.png")
    assert (stored.caption, stored.metadata) == (
        "Trams",
        {"keywords": ["depot"], "access": "closed"},
    )
    empty.update("a.png", caption="Corrected")
    assert (empty.add(read()).unchanged, empty.get("a.png").caption) == (1, "Corrected")


def test_an_index_without_captions_takes_them_only_when_told(read, empty, command, runs):
    folder = (found := read(a_png=png_with(xmp("Trams")), b_jpg=encoded(PICTURE, "JPEG"))).root
    empty.add([tgir.Record(record.id, record.image, root=folder) for record in found])
    runs.clear()
    result = command("index", folder, empty.path)
    assert ("2 unchanged" in result.out, "--redo" in result.err, runs) == (True, True, {})
    assert "1 updated" in command("index", folder, empty.path, "--redo", "*.PNG", "--dry-run").out
    assert (empty.get("a.png").caption, runs) == ("", {})
    assert "1 updated, 1 unchanged" in command("index", folder, empty.path, "--redo", "*.PNG").out
    assert (empty.get("a.png").caption, empty.get("a.png").deferred) == ("Trams", False)
    assert runs
    assert "2 unchanged" in command("index", folder, empty.path).out


NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "ps": "http://ns.adobe.com/photoshop/1.0/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "core": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
    "r": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
}
SCANNER, CAMERA = {"Make": "EPSON", "Model": "Perfection V850"}, {"Make": "Canon", "Model": "EOS R"}
CLOCK = dict.fromkeys(("DateTimeOriginal", "DateTimeDigitized"), "2015:03:04 10:11:12")


def packet(body="", **values):
    """Return XMP that holds `body`, and a property for each keyword, as in `ps_City="Köln"`."""
    for name, value in values.items():
        items = "".join(f"<r:li>{each}</r:li>" for each in value)
        content = value if isinstance(value, str) else f"<r:Bag>{items}</r:Bag>"
        body += "<{0}>{1}</{0}>".format(name.replace("_", ":"), content)
    declared = " ".join(f'xmlns:{prefix}="{url}"' for prefix, url in NAMESPACES.items())
    return f"<r:RDF {declared}><r:Description>{body}</r:Description></r:RDF>".encode()


def tagged(format="JPEG", picture=PICTURE, xmp=b"", **tags):
    """Return a file with these EXIF tags, each in the directory where it belongs."""
    data, inner = Image.Exif(), {}
    for name, value in tags.items():
        code = ExifTags.Base[name].value
        if name.startswith("XP"):
            data[code] = f"{value}\0".encode("utf-16-le")
        else:
            (inner if code > 34665 else data)[code] = value
    data.update({34665: inner} if inner else {})
    if format == "TIFF":
        data.update({700: xmp} if xmp else {})
        return encoded(picture, format, exif=data.tobytes())
    return encoded(picture, format, exif=data, xmp=xmp)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("said", "date"),
    [
        (CAMERA | CLOCK, "2015-03-04"),
        (SCANNER | CLOCK, None),
        (CLOCK, None),
        (CAMERA | {"DateTime": "2015:03:04 10:11:12"}, None),
        (CAMERA | {"DateTimeOriginal": "0000:00:00 00:00:00"}, None),
        (CAMERA | {"DateTimeOriginal": "    :  :     :  :  "}, None),
        (CAMERA | {"DateTimeOriginal": "1980:01:01 00:00:07"}, None),
        ({"DateTimeOriginal": "1998:06:01 09:30:00"}, "1998-06-01"),
        ({"Make": "Nikon", "Model": "LS-5000"} | CLOCK, None),
        (SCANNER | {"DateTimeOriginal": "2015:03:04 10:11:12"}, None),
        (SCANNER | CLOCK | {"DateTimeOriginal": "1932:06:12 14:00:00"}, "1932-06-12"),
        (SCANNER | CLOCK | {"DateTimeOriginal": "1998:06:01 09:30:00"}, "1998-06-01"),
        (SCANNER | CLOCK | {"xmp": packet(ps_DateCreated="1932-06")}, "1932-06"),
        (SCANNER | CLOCK | {"xmp": packet(ps_DateCreated="2015-03-04")}, None),
        (SCANNER | CLOCK | {"xmp": packet(ext_CircaDateCreated="ca. 1930")}, "ca. 1930"),
        ({"xmp": packet(xmp_CreateDate="2015-03-04T10:11:12+01:00")}, None),
        (CAMERA | CLOCK | {"xmp": packet(ps_DateCreated="1932")}, "1932"),
        (SCANNER | CLOCK | {"xmp": packet(ps_DateCreated="1930-1939")}, "1930-1939"),
        (SCANNER | {"DateTimeOriginal": "Wed Mar 04 10:11:12 2015"}, None),
        (CAMERA | {"DateTimeOriginal": "2015/03/04 10:11:12"}, "2015-03-04"),
        # These are pictures from a copy stand.
        (CAMERA | CLOCK | {"ImageDescription": "The quay in 1932"}, None),
        (CAMERA | CLOCK | {"Software": "Negative Lab Pro"}, None),
        (CAMERA | CLOCK | {"picture": PICTURE.convert("L")}, None),
        (CAMERA | CLOCK | {"FileSource": b"\2"}, None),
        (CAMERA | CLOCK | {"xmp": packet(ext_DigitalSourceType="http://x/negativeFilm")}, None),
    ],
)
def test_the_date_is_the_photographs_and_not_the_scans(read, format, said, date):
    (record,) = read(a_tif=tagged(format, **said))
    assert (record.metadata or {}).get("date") == date


@pytest.mark.parametrize(
    ("said", "creator"),
    [
        (CAMERA | {"Artist": "Tom Ferris"}, "Tom Ferris"),
        ({"XPAuthor": "Tom Ferris; Ada Quill"}, ["Tom Ferris", "Ada Quill"]),
        (SCANNER | {"Artist": "Jo Brandt"}, None),
        (SCANNER | {"Artist": "Jo Brandt", "xmp": packet(dc_creator=["Jo Brandt"])}, None),
        (SCANNER | {"Artist": "Jo Brandt", "xmp": packet(dc_creator=["Tom Ferris"])}, "Tom Ferris"),
        (
            SCANNER | {"Artist": "Tom", "xmp": packet(dc_creator=["Tom"], ps_DateCreated="1932")},
            "Tom",
        ),
        ({"xmp": packet(dc_creator=["Jo"], ps_AuthorsPosition="Digitisation technician")}, None),
        ({"xmp": packet(dc_creator=["Scanned by Jo Brandt"])}, None),
        ({"Artist": "Library of Congress"}, None),
        ({"Artist": "GIMP", "Software": "GIMP 2.10"}, None),
    ],
)
def test_the_creator_is_not_the_scanners_operator_or_program(read, said, creator):
    assert (read(a_jpg=tagged(**said))[0].metadata or {}).get("creator") == creator


def test_places_and_people_in_xmp(read):
    structures = """
    <ext:LocationShown><r:Bag><r:li ext:Sublocation="The quay"/></r:Bag></ext:LocationShown>
    <core:CreatorContactInfo core:CiAdrCity="Not shown"/>
    <mwg:Regions r:parseType="Resource"><mwg:RegionList><r:Bag><r:li>
    <r:Description mwg:Name="Tom Ferris" mwg:Type="Face"/></r:li></r:Bag></mwg:RegionList>
    </mwg:Regions>"""
    tags = [
        "People|Family|Jo Brandt",
        "Places|Ireland|Waterford",
        "Transport|Boats",
        "darktable|changed",
    ]
    said = packet(
        structures, ps_City="Ardmore", ext_PersonInImage=["Ada Quill"], lr_hierarchicalSubject=tags
    )
    assert read(a_jpg=tagged(xmp=said))[0].metadata == {
        "place": ["The quay", "Ardmore", "Waterford", "Ireland"],
        "people": ["Ada Quill", "Tom Ferris", "Jo Brandt"],
        "keywords": ["Boats"],
    }


def test_date_creator_and_place_in_iptc(read):
    fields = {55: b"19320000", 80: b"Tom Ferris", 90: b"Ardmore", 101: b"Ireland", 62: b"20150304"}
    block = b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(v)) + v for n, v in fields.items())
    assert read(a_jpg=jpeg_with_iptc(block))[0].metadata == {
        "date": "1932",
        "creator": "Tom Ferris",
        "place": ["Ardmore", "Ireland"],
    }


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_a_comment_from_windows_is_kept_beside_its_title(read, format):
    said = {"ImageDescription": "The quay", "XPTitle": "The quay", "XPComment": "At Ardmore"}
    (record,) = read(a_tif=tagged(format, **said))
    assert (record.caption, record.metadata) == ("The quay", {"description": "At Ardmore"})


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (b"ASCII\0\0\0At Ardmore  ", "At Ardmore"),
        (b"UNICODE\0" + "In Köln".encode("utf-16-le"), "In Köln"),
        (b"UNICODE\0" + "In Köln".encode("utf-16-be"), "In Köln"),
        (bytes(8) + b"\1\2 data", None),
    ],
)
def test_a_user_comment_is_a_description_but_no_caption(read, format, content, kept):
    (record,) = read(a_tif=tagged(format, UserComment=content))
    assert (record.caption, (record.metadata or {}).get("description")) == (None, kept)


def test_the_fields_fill_roles_whichever_file_comes_first(read, empty):
    empty.add(read(a_jpg=tagged(xmp=packet(dc_subject=["trams"]))))
    said = packet(
        ps_DateCreated="1932-06", dc_creator=["Tom"], ps_City="Ardmore", ext_PersonInImage=["Ada"]
    )
    empty.add(read(b_jpg=tagged(xmp=said), c_jpg=tagged(**SCANNER, **CLOCK)))
    where = {
        "date": tgir.Between(1930, 1939),
        "creator": "Tom",
        "place": "Ardmore",
        "subject": "Ada",
    }
    assert [record.id for record in empty.records(where)] == ["b.jpg"]
    assert (empty.count({"subject": "trams"}), empty.count({"date": tgir.Missing()})) == (1, 2)

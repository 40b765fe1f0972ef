"""The page behind a real nginx, under a sub-path, with the publishing guide's configuration."""

import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.forms import tiff
from support.page import cards, details, found, link, search_for, shows
from support.pictures import photo

GUIDE = Path(__file__).resolve().parents[2] / "docs/guide/publishing.md"
AROUND = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server {{ listen 127.0.0.1:{port}; {locations} }}
}}"""


@pytest.fixture
def proxied(serve, index, tmp_path, eventually):
    """Starts a public server and nginx before it. The client that it returns talks to nginx."""
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("needs nginx")

    def proxied(leaving_out="^$"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        address = f"http://127.0.0.1:{port}/photos/"
        view = index.restricted(fields=["year"])
        inner = serve(view, public=True, url=address, metrics_token="0123456789abcdef")
        (locations,) = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
        locations = re.sub(leaving_out, "", locations).replace(":8000", f":{inner.port}")
        (tmp_path / "nginx.conf").write_text(AROUND.format(port=port, locations=locations))
        command = [nginx, "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"]
        process = running.enter_context(subprocess.Popen(command))
        running.callback(process.terminate)
        eventually((tmp_path / "nginx.pid").exists)
        outer = type(inner)(port, inner.stop)
        outer.address = address
        return outer

    with ExitStack() as running:
        yield proxied


def test_the_page_works_under_a_sub_path(visit, proxied, index):
    api = proxied()
    assert api("/photos").headers["Location"].startswith(api.address)
    assert (
        api("/photos/metrics", headers={"Authorization": "Bearer 0123456789abcdef"}).status == 404
    )
    search_for(page := visit(api), "cat")
    shows(page, found(index, text="cat"))
    expect(page.get_by_alt_text("The cat")).to_have_js_property("naturalWidth", 226)
    manifest = page.request.get(link(page, "IIIF").evaluate("node => node.href")).json()
    picture = manifest["items"][0]["thumbnail"][0]["id"]
    assert picture.startswith(api.address)
    assert page.request.get(picture).headers["content-type"] == "image/jpeg"
    details(page, "chelsea.png").click()
    page.reload()
    expect(page.locator("#detail h2")).to_have_text("The cat")
    assert api("/photos/api/search", bytes(2_000_000)).status == 415  # and not nginx's 413


def test_a_large_upload_gets_through_nginxs_default_limit(visit, proxied, tmp_path):
    api, upright = proxied(leaving_out="client_max_body_size.*"), photo("coffee.png")
    pixels = np.asarray(upright.resize((3000, 2000)), np.int16)
    grainy = (pixels + np.random.default_rng(0).integers(-9, 9, pixels.shape)).clip(0, 255)
    (exif := Image.Exif())[0x0112] = 6  # A phone saves it on its side, and says so.
    sideways = Image.fromarray(grainy.astype(np.uint8)).transpose(Image.Transpose.ROTATE_90)
    sideways.save(file := tmp_path / "phone.jpg", quality=95, exif=exif)
    assert api("/photos/api/search", file.read_bytes()).status == 413

    expect(cards(page := visit(api))).to_have_count(7)
    page.locator("#file").set_input_files(file)
    expect(page.get_by_alt_text("phone.jpg")).to_have_js_property("naturalWidth", 1600)
    expect(cards(page).first).to_have_attribute("data-id", "coffee.png")
    assert page.get_by_alt_text("phone.jpg").evaluate("node => node.naturalHeight") < 1100

    (file := tmp_path / "master.tif").write_bytes(tiff(grainy[:700, :700].astype(np.uint8)))
    page.locator("#file").set_input_files(file)  # No browser can shrink this.
    expect(page.locator("#problem")).to_contain_text("too large to send. Save it as a JPEG")

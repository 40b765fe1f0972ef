"""The page with a screen reader's needs, with a huge master, and in Firefox."""

import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import tgir
from support.page import PHONE, button, found, press
from support.pictures import photo
from tgir.server import Link

AXE = """async () => (await axe.run()).violations.flatMap(
    ({id, impact, nodes}) => nodes.map(({html}) => `${impact} ${id} ${html.slice(0, 99)}`))"""


@pytest.mark.parametrize(
    "device",
    [{}, pytest.param({**PHONE, "color_scheme": "dark", "locale": "de"}, marks=pytest.mark.full)],
)
def test_an_accessibility_check_finds_nothing(visit, serve, crowded, archive, npm, device):
    index, links = crowded, (Link("Imprint", "/imprint"), Link("Order", "/order?id={id}"))
    axe = (npm("axe-core@4.14.1") / "axe.min.js").read_text("utf-8")
    for name in ("brick.png", "camera.png", "coffee.png"):
        index.update(name, metadata={"year": 1938, "towns": ["Ulm", name[0]]})
    index.add([tgir.Record("twin", archive.images / "coins.png")])
    api = serve(
        index,
        token=(token := "0123456789abcdef"),
        credit="At https://example.org",
        links=links,
        colour="#fc0",
        record_link="/record/{id}",
    )
    page = visit(api, before=lambda page: page.add_init_script(axe), **device)

    def check(ready):
        page.locator(ready).first.wait_for()
        expect(page.locator("#results[aria-busy=true]")).to_have_count(int("unlock" in ready))
        assert page.evaluate(AXE) == [], ready

    check("#unlock[open]")
    page.keyboard.type(f"{token}\n")
    check(".theme")
    page.locator(".mark").first.click()
    check("#tray")
    for query, ready in {
        "id=coins.png&text=coin&like=brick.png&without=cat&where=year=1900..": ".card",
        "text=a+cup+before+1940+-rocket": "#reading li",
        "view=duplicates": ".card",
        "id=gone": "#problem a",
        "id=coins.png&detail=brick.png": "#detail dl",
        "compare=coins.png&compare=twin": ".half",
    }.items():
        page.goto(f"{api.address}?{query}")
        check(ready)
    page.locator("#modes [value=wipe]").click()
    check(".stack")


@pytest.mark.parametrize("side", [2400, pytest.param(10_000, marks=pytest.mark.full)])
def test_zooming_shows_a_masters_own_pixels(visit, serve, empty, tmp_path, side):
    pixels = np.zeros((side, side, 3), np.uint8)
    pixels[:, ::2] = 255  # any smaller copy is plain grey
    tifffile.imwrite(tmp_path / "master.tif", pixels)
    empty.add([tgir.Record("Süd/1?.tif", tmp_path / "master.tif")])
    page = visit(serve(empty), "?detail=Süd/1%3F.tif")
    (frame := page.locator(".frame")).focus()

    def contrast():
        expect(page.locator("#detail .loading")).to_have_count(0)
        frame.screenshot(path=tmp_path / "seen.png")
        return np.asarray(Image.open(tmp_path / "seen.png").convert("L"))[200:300, 300:400].std()

    assert contrast() < 20
    press(page, *"++++++")
    expect(page.locator(".level")).to_have_text("200%")
    expect(page.locator(".tile").first).to_be_attached()
    assert contrast() > 50
    first = page.locator(".tile").first.element_handle()
    press(page, *["ArrowDown"] * 30)
    first.wait_for_element_state("hidden")  # what leaves the view is let go
    assert (contrast() > 50, page.locator(".tile").count() <= 4) == (True, True)
    button(page, "Fit").click()
    expect(page.locator(".tile")).to_have_count(0)


@pytest.fixture
def firefox(monkeypatch):
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), "geckodriver"
    if not (program and shutil.which(driver)):
        pytest.skip("needs Firefox and geckodriver on the PATH")
    for name, value in {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # so it can reach no host by name
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which(driver))) as browser:
        browser.set_window_size(1300, 900)
        yield browser


def test_a_visit_in_firefox(firefox, api, index, tmp_path):
    def until(script):
        return WebDriverWait(firefox, 60, 0.05).until(lambda _: firefox.execute_script(script))

    def node(selector):
        return until(f"return document.querySelector(`{selector}`)")

    def shows(ids):
        listed = "[...document.querySelectorAll('[aria-busy=false] .card')].map(n => n.dataset.id)"
        until(f"return {listed}.join() === {','.join(ids)!r}")

    photo("camera.png").resize((2000, 2000)).save(tmp_path / "large.jpg")
    index.add([tgir.Record("large", tmp_path / "large.jpg")])
    firefox.get(api.address)
    node("#words input").send_keys("cat", Keys.ENTER)
    shows(found(index, text="cat"))
    node("[alt='A cup of coffee'][src]").click()
    shows(found(index, id="coffee.png"))
    hand = ActionChains(firefox).move_to_element_with_offset(node("#stage .sheet"), -100, -80)
    hand.click_and_hold().move_by_offset(200, 160).release().perform()
    box = tuple(
        map(int, until("return new URLSearchParams(location.search).get('box')").split(","))
    )
    shows(found(index, id="coffee.png", box=box))

    node("[data-id=large] .foot a").click()
    node("#detail .frame").send_keys("+++")
    node(".tile:not(.loading)")
    node("#detail a[href*=compare]").click()
    node("#modes [value=wipe]:is([open] *)").click()
    until("return document.querySelector('.over .sheet:not(.loading)')?.offsetWidth > 100")
    ActionChains(firefox).send_keys(Keys.ESCAPE).perform()
    node("#detail[open] .close").click()
    until("return !location.search.includes('detail') && !document.querySelector('dialog[open]')")

    # Headless, its clipboard holds no pictures, and nothing can be dropped on it.
    node("#file").send_keys(str(tmp_path / "large.jpg"))
    shows(found(index, image=tmp_path / "large.jpg"))

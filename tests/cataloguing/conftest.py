from types import SimpleNamespace

import pytest
from PIL import ImageEnhance

import tgir
from support.pictures import photo

CATALOGUE = """\
InvNr;Titel;Datierung;Ort;Schlagworte;Lat;Lon;Zugang
A1;Die Katze;Mai 1931;Mainz;Katzen | Tiere;50,001;8,271;offen
A2;Der Start, 1950;1950;Florida;Raketen | Technik;28,5;-80,6;gesperrt
A3;Kaffee;o. J.;;;;;offen
"""


@pytest.fixture
def reprint():
    """Makes another scan of a photograph, in which no pixel is the same."""
    return lambda name: ImageEnhance.Contrast(photo(name).convert("L")).enhance(0.8).reduce(2)


@pytest.fixture
def museum(empty, tmp_path, reprint):
    """A German catalogue of three pictures, and a donation with reprints of two and a stranger."""
    held, donation = tmp_path / "held", tmp_path / "donation"
    held.mkdir(), donation.mkdir()
    for number, name in enumerate(["chelsea.png", "rocket.jpg", "coffee.png"], 1):
        photo(name).save(held / f"A{number}_001.png")
    for number, name in enumerate(["chelsea.png", "chelsea.png", "rocket.jpg", "camera.png"], 1):
        reprint(name).save(donation / f"{number}.jpg", quality=95 - 5 * number)
    (tmp_path / "katalog.csv").write_text(CATALOGUE, "utf-8")
    empty.add(tgir.read_collection(held, tmp_path / "katalog.csv"))
    return SimpleNamespace(index=empty, donation=donation)

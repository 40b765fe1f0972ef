import io

import pytest
from PIL import Image


@pytest.fixture(scope="session")
def picture():
    """The bytes of a small PNG file."""
    Image.effect_noise((96, 64), 50).save(file := io.BytesIO(), "PNG")
    return file.getvalue()

import pytest

from tgir import ops


@pytest.fixture(scope="module", params=ops.simd_paths(), autouse=True)
def simd(request):
    """Runs every kernel test on every code path that this processor has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TGIR_SIMD", request.param)
        yield request.param

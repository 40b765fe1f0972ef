import subprocess
import sys

SLOW_TO_IMPORT = (
    "faiss onnxruntime torch cv2 fastapi tokenizers httpx "
    "scipy.cluster scipy.spatial scipy.linalg scipy.ndimage scipy.special scipy.stats"
)


def test_starting_a_command_imports_nothing_slow_that_only_some_need():
    code = "import sys, tgir.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) & set(SLOW_TO_IMPORT.split()) == set()

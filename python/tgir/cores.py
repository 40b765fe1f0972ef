"""How many threads this process should keep busy."""

import os

from tgir.errors import InputError

MOST_THREADS = 4096


def usable_cores() -> int:
    if wanted := os.environ.get("TGIR_THREADS", "").strip():
        if not wanted.isdecimal() or not 1 <= int(wanted) <= MOST_THREADS:
            raise InputError(f"TGIR_THREADS is {wanted!r}. Use a number from 1 to {MOST_THREADS}.")
        return int(wanted)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

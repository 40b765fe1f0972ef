"""What a wheel's modules link to, and a system with nothing else to try it on."""

import io
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import constants

EVERYWHERE = {"ld", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt"}
UP_TO_2_28 = ["2014", *(f"_2_{minor}" for minor in range(17, 29))]


def links(wheel):
    """The libraries that each binary needs, without their versions. None may say where to look."""
    from elftools.elf.elffile import ELFFile

    found = {}
    with zipfile.ZipFile(wheel) as archive:
        for name in filter(re.compile(r"\.so\b").search, archive.namelist()):
            dynamic = ELFFile(io.BytesIO(archive.read(name))).get_section_by_name(".dynamic")
            assert not [*dynamic.iter_tags("DT_RPATH"), *dynamic.iter_tags("DT_RUNPATH")], name
            needed = {re.split("[.-]", tag.needed)[0] for tag in dynamic.iter_tags("DT_NEEDED")}
            found[Path(name).name.partition(".")[0]] = needed
    return found


def bare_system(folder):
    """Returns a Python, and the start of a command that runs in a root with no network.

    That root holds glibc 2.28, the Python with its libraries, `folder`, and the Hugging Face cache.
    """
    machine, version = platform.machine(), "{}.{}".format(*sys.version_info)
    python, outside = folder / "python", folder.with_name(f"{folder.name}-outside")
    sysroot = f"sysroot_linux-{machine.removeprefix('x86_')}=2.28"
    for prefix, *packages in (
        (python, f"python={version}", "libstdcxx"),  # NumPy's wheel counts on the system's
        (outside, "bubblewrap", sysroot),
    ):
        create = "micromamba", "create", "-qyp", prefix, "--override-channels", "-c", "conda-forge"
        subprocess.run([*create, *packages], check=True)

    bubblewrap = outside / "bin" / "bwrap", "--unshare-net", "--proc", "/proc", "--dev", "/dev"
    trial = subprocess.run([*bubblewrap, "--bind", "/", "/", "true"], capture_output=True)
    if trial.returncode:
        pytest.skip(f"needs namespaces: {trial.stderr.decode()}")
    glibc = outside / f"{machine}-conda-linux-gnu" / "sysroot" / "lib64"
    within = [
        *bubblewrap,
        *("--ro-bind", glibc, "/lib64", "--symlink", "lib64", "/lib", "--tmpfs", "/tmp"),
        *("--bind", folder, folder, "--ro-bind-try", constants.HF_HUB_CACHE, "/hub"),
        *("--clearenv", "--setenv", "HOME", folder, "--setenv", "HF_HUB_CACHE", "/hub"),
        *("--setenv", "LD_LIBRARY_PATH", python / "lib"),
    ]
    return python / "bin" / "python", within

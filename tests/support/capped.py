"""Runs code in a process whose memory and processor time are capped."""

import subprocess
import sys

PREAMBLE = """
import pathlib, re, resource, sys, time, tgir

def cap(megabytes, seconds):
    '''Allows so much more than the process has taken.'''
    status = pathlib.Path("/proc/self/status").read_text()
    held = 1024 * int(re.search("VmData:[^0-9]*([0-9]+)", status)[1])
    resource.setrlimit(resource.RLIMIT_DATA, (held + megabytes * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 1 + seconds,) * 2)
"""


def run_capped(script, *arguments):
    """What the script prints. It calls `cap` when its preparations are over."""
    command = [sys.executable, "-c", PREAMBLE + script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr

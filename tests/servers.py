"""Real `matinee serve` processes on loopback, and what tests need beside them."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest


def require(present, what):
    """CI installs everything, so there a missing program is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx2.TransportError):
            if found := check():
                return found
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)


@contextmanager
def serving(folder, *flags, **environment):
    """Yields the process and a client for it."""
    command = [sys.executable, "-m", "matinee", "serve", str(folder), "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx2.Client(base_url=address, trust_env=False, timeout=60) as client:
                eventually(lambda: client.get("readyz").is_success, 120)
                yield process, client
        finally:
            process.terminate()

"""Ctrl-C that stops a job promptly, even inside a long call to a library."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from matinee import files

_GRACE_SECONDS = 0.8
_INTERRUPTED = 130


def _end() -> None:
    """Without Python's own shutdown, which can wait for a library's threads or be aborted by them."""
    files.discard_unfinished()
    os.write(2, b"\x1b[?25h\n" if sys.stderr.isatty() else b"")  # Progress bars hide the cursor.
    os._exit(_INTERRUPTED)


@contextmanager
def promptly() -> Iterator[None]:
    """Python raises KeyboardInterrupt only between calls. If that takes too long, the process tidies up and ends."""
    (listener, bell), rung, done = socket.socketpair(), threading.Event(), threading.Event()
    bell.setblocking(False)

    def watch() -> None:
        with listener:
            while number := listener.recv(1):
                if number[0] == signal.SIGINT:
                    rung.set()
                    if not done.wait(_GRACE_SECONDS):
                        _end()

    threading.Thread(target=watch, daemon=True).start()
    earlier = signal.set_wakeup_fd(bell.fileno())
    try:
        yield
    except KeyboardInterrupt:
        if rung.wait(_GRACE_SECONDS):
            _end()
        raise
    finally:
        done.set()
        signal.set_wakeup_fd(earlier)
        bell.close()

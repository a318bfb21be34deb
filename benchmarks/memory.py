"""Running a command, and watching the memory of every process that it starts."""

import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import psutil


class Run(NamedTuple):
    """Peak bytes by process. `private` leaves out mapped files and shared memory, which `resident` counts."""

    seconds: float
    resident: Counter
    private: Counter

    def __str__(self) -> str:
        peaks = (max(each.values()) / 1e9 for each in (self.resident, self.private))
        return "{:.1f} s, {:.2f} GB resident, {:.2f} GB private".format(self.seconds, *peaks)


def kind_of(process: psutil.Process, root: psutil.Process) -> str:
    return "driver" if process.pid == root.pid else "worker" if process.name().startswith("ray::") else process.name()


def watched(*command: object) -> Run:
    start, resident, private = time.perf_counter(), Counter(), Counter()
    root = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    family = [root]
    for turn in range(sys.maxsize):
        if root.poll() is not None:
            break
        with suppress(psutil.Error):
            family = [root, *root.children(recursive=True)] if turn % 20 == 0 else family
        for process in family:
            with suppress(psutil.Error):
                held, name = process.memory_info(), (process.pid, kind_of(process, root))
                resident[name] = max(resident[name], held.rss)
                private[name] = max(private[name], held.rss - held.shared)
        time.sleep(0.05)
    if root.returncode:
        raise subprocess.CalledProcessError(root.returncode, command)
    return Run(time.perf_counter() - start, resident, private)


def matinee_run(*arguments: object) -> Run:
    return watched(sys.executable, "-m", "matinee", *arguments)

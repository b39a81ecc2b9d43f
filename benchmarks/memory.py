"""Watches the private memory of this process's descendants. Linux only."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def peak_memory() -> Iterator[dict[str, float]]:
    """The peaks, in MB, of all the processes together and of any one Python worker."""
    peaks, done = {"peak_mb": 0.0, "worker_peak_mb": 0.0}, threading.Event()

    def watch() -> None:
        while True:
            total = 0.0
            processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
            for process in processes:
                with suppress(OSError, TypeError, psutil.Error):  # it has just ended
                    if process.exe().endswith("/java") and process.exe() == psutil.Process(process.ppid()).exe():
                        continue  # a program that the JVM is starting shares its memory for a moment
                    private = (
                        int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000
                    )
                    total += private
                    if "pyspark.daemon" in process.cmdline():
                        peaks["worker_peak_mb"] = max(peaks["worker_peak_mb"], private)
            peaks["peak_mb"] = max(peaks["peak_mb"], total)
            if done.wait(0.2):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()

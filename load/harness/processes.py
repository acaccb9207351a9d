"""Running programs: to their end, or as servers on loopback for the length of a `with`."""

import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import CannotRun

# The first start of `seckill demo` downloads Redis and Postgres.
LONGEST_START = 300


def run(*command: str | Path, **options: Any) -> str:
    """Returns what the command printed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    output: str = done.stdout.strip()
    if done.returncode != 0:
        raise CannotRun(f"{command[0]} failed: {output[-2000:]} {done.stderr.strip()[-2000:]}")
    return output


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="seckill-load-") as name:
        # Under root, Postgres runs as `nobody`, who must be able to enter.
        Path(name).chmod(0o711)
        yield Path(name)


@contextmanager
def server(*command: str | Path, probe: Callable[[], object], **options: Any) -> Iterator[int]:
    """Yields the process's id once `probe` no longer raises `CannotRun`."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
        )
        try:
            deadline = time.monotonic() + LONGEST_START
            while not _answers(probe):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise CannotRun(f"{command[0]} did not start: {log.read().strip()[-2000:]}")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _answers(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except CannotRun:
        return False
    return True

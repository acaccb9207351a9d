"""Starts servers on shared services, and times what they do."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from benchmark import contenders
from benchmark.contenders import Server
from harness import CannotRun
from harness.services import Postgres, Redis

Table = Iterator[list[str]]


@dataclass(frozen=True)
class Rig:
    program: Path
    redis: Redis
    postgres: Postgres
    rounds: int
    seconds: int

    def server(self, database: str = "") -> AbstractContextManager[Server]:
        """A new process, on an empty database unless one is named."""
        database = database or self.postgres.new_database()
        return contenders.seckill(self.program, self.redis, self.postgres, database)

    def sql(self, server: Server, query: str) -> str:
        return self.postgres.ask(query, server.database)


def wait_until(what: str, happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not happened():
        if time.monotonic() > deadline:
            raise CannotRun(f"not within five minutes: {what}")
        time.sleep(0.05)

"""Every lesson's searches, and a class in which everyone steps at once."""

import asyncio
import json
import time
from statistics import median
from urllib.parse import urlencode, urlsplit

from harness import CannotRun, processes, services

from .rig import Rig, Table

LEARNERS = 30


class Learner:
    """One browser: its own connection, and its own cookie."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer, self.cookie = reader, writer, ""

    async def ask(self, method: str, path: str, **fields: str) -> None:
        body = urlencode(fields)
        self.writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: lab\r\nCookie: {self.cookie}\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
        if status.split()[1] not in ("200", "303"):
            raise CannotRun(f"{method} {path} answered {status}")
        headers = dict(line.split(": ", 1) for line in lines)
        await self.reader.readexactly(int(headers["content-length"]))
        self.cookie = self.cookie or headers["set-cookie"].split(";")[0]

    async def step(self, lesson: str, moves: list[str], pressed_at: float) -> float:
        await self.ask("POST", f"/lab/{lesson}", schedule=",".join(moves[:-1]), press=moves[-1])
        return (time.perf_counter() - pressed_at) * 1000


def table(rig: Rig) -> Table:
    yield ["The lab", "Result"]
    lessons = json.loads(processes.run(rig.program, "lesson", "--json"))["lessons"]
    solutions, tried, started = {}, 0, time.perf_counter()
    for name in (lesson["name"] for lesson in lessons):
        found = json.loads(processes.run(rig.program, "lesson", name, "--json"))
        solutions[name] = found["broken"]["shortest"].split(",")
        tried += sum(found[side]["schedules_tried"] for side in ("broken", "fixed"))
    seconds = time.perf_counter() - started
    yield [f"All searches: {tried:,} schedules, and each lesson's start-up", f"{seconds:.1f} s"]

    with services.demo(rig.program) as shop:
        times = asyncio.run(_teach(shop.url, solutions))
    steps = f"{len(times):,} steps, {LEARNERS} at once"
    yield [steps, f"median {median(times):.0f} ms, slowest {max(times):.0f} ms"]


async def _teach(url: str, solutions: dict[str, list[str]]) -> list[float]:
    host, port = urlsplit(url).hostname, urlsplit(url).port
    room = [Learner(*await asyncio.open_connection(host, port)) for _ in range(LEARNERS)]
    for learner in room:
        await learner.ask("GET", "/join")
        await learner.ask("POST", "/join")

    times = []
    for lesson, moves in solutions.items():
        await asyncio.gather(*(learner.ask("GET", f"/lab/{lesson}") for learner in room))
        for count in range(1, len(moves) + 1):
            # A guest may press ten times a second.
            await asyncio.sleep(0.1)
            now = time.perf_counter()
            times += await asyncio.gather(*(it.step(lesson, moves[:count], now) for it in room))
    return times

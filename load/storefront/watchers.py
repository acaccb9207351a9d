"""How soon a purchase reaches a sale's watchers, and what they cost Redis and Postgres."""

import asyncio
import random
import re
import resource
import time
from urllib.parse import urlsplit

from .bench import Bench, Visit

STOCK, PURCHASES, WINDOW_SECONDS = 900, 10, 4


class Watcher(asyncio.Protocol):
    def __init__(self) -> None:
        # When each figure for the units left was first seen.
        self.seen: dict[int, float] = {}
        self.tail = b""

    def data_received(self, data: bytes) -> None:
        for left in re.findall(rb"<strong>(\d+)</strong> of", self.tail + data):
            self.seen.setdefault(int(left), time.monotonic())
        self.tail = data[-32:]


def calls(bench: Bench) -> tuple[int, int]:
    """Redis's commands and Postgres's transactions so far."""
    commands = re.findall(r"total_commands_processed:(\d+)", bench.redis.ask("INFO", "stats"))
    commits = bench.postgres.ask("select sum(xact_commit) from pg_stat_database")
    return int(commands[0]), int(commits)


async def watch(bench: Bench, count: int) -> str:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    sale, port = bench.shop.create_sale("lua", STOCK), urlsplit(bench.shop.url).port or 80
    loop = asyncio.get_running_loop()
    links = [await loop.create_connection(Watcher, "127.0.0.1", port) for _ in range(count)]
    for link, _ in links:
        link.write(f"GET /sales/{sale}/events HTTP/1.1\r\nHost: shop\r\n\r\n".encode())

    async def all_see(left: int) -> float:
        async with asyncio.timeout(10):
            while not all(left in watcher.seen for _, watcher in links):
                await asyncio.sleep(0.01)
        return max(watcher.seen[left] for _, watcher in links)

    await all_see(STOCK)
    delays, operator = [], {"Authorization": f"Bearer {bench.shop.token}"}
    operator["Content-Type"] = "application/json"
    visit = Visit(bench.shop)
    for sold in range(1, PURCHASES + 1):
        await asyncio.sleep(random.random() * 0.15)
        sent = time.monotonic()
        visit.ask("POST", f"/api/sales/{sale}/orders", f'{{"buyer":"{sold}"}}', **operator).read()
        delays.append(await all_see(STOCK - sold) - sent)

    # Postgres publishes its counts up to a second late.
    await asyncio.sleep(1)
    before = calls(bench)
    await asyncio.sleep(WINDOW_SECONDS)
    redis, postgres = ((b - a) / WINDOW_SECONDS for a, b in zip(before, calls(bench), strict=True))
    for link, _ in links:
        link.close()
    bench.shop.delete_sale(sale)
    return (
        f"all saw a purchase within {max(delays) * 1000:.0f} ms; "
        f"{redis:.0f} Redis commands and {postgres:.0f} Postgres transactions a second"
    )

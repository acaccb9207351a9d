"""How soon a purchase reaches a sale's watchers, and what they cost Redis and Postgres."""

import asyncio
import random
import re
import time
from urllib.parse import urlsplit

from harness.shop import Shop

from .rig import Rig, Table

COUNTS = [1, 2000]
STOCK, PURCHASES, WINDOW_SECONDS = 900, 10, 8


class Watcher(asyncio.Protocol):
    def __init__(self) -> None:
        # When each figure for the units left was first seen.
        self.seen: dict[int, float] = {}
        self.tail = b""

    def data_received(self, data: bytes) -> None:
        for left in re.findall(rb"<strong>(\d+)</strong> of", self.tail + data):
            self.seen.setdefault(int(left), time.monotonic())
        self.tail = data[-32:]


def table(rig: Rig) -> Table:
    yield ["Watchers", "Slowest update, ms", "Redis commands/s", "Postgres transactions/s"]
    with rig.server() as server:
        for count in COUNTS:
            yield asyncio.run(_watch(rig, server.shop, count))


async def _watch(rig: Rig, shop: Shop, count: int) -> list[str]:
    sale, port = shop.create_sale("lua", STOCK), urlsplit(shop.url).port or 80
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
    delays = []
    for sold in range(1, PURCHASES + 1):
        await asyncio.sleep(random.random() * 0.15)
        sent = time.monotonic()
        shop.call("POST", f"/api/sales/{sale}/orders", {"buyer": str(sold)})
        delays.append(await all_see(STOCK - sold) - sent)

    # A backend that has gone idle publishes its counts up to ten seconds late.
    await asyncio.sleep(11)
    before = _calls(rig)
    await asyncio.sleep(WINDOW_SECONDS)
    redis, postgres = ((b - a) / WINDOW_SECONDS for a, b in zip(before, _calls(rig), strict=True))
    for link, _ in links:
        link.close()
    shop.delete_sale(sale)
    return [f"{count:,}", f"{max(delays) * 1000:.0f}", f"{redis:.0f}", f"{postgres:.0f}"]


def _calls(rig: Rig) -> tuple[int, int]:
    """Redis's commands and Postgres's transactions so far."""
    commands = re.findall(r"total_commands_processed:(\d+)", rig.redis.ask("INFO", "stats"))
    commits = rig.postgres.ask("select sum(xact_commit) from pg_stat_database")
    return int(commands[0]), int(commits)

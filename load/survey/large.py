"""A sale with very many orders: the operator's jobs on it, and its own rate."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from benchmark.contenders import Server
from benchmark.runs import PLENTY, WrongBooks
from harness import CannotRun, wrk

from .rig import Rig, Table, wait_until

SIZES = [100_000, 1_000_000]


@dataclass(frozen=True)
class LargeSale:
    rig: Rig
    server: Server
    id: str
    size: int

    @staticmethod
    def filled(rig: Rig, server: Server, size: int) -> "LargeSale":
        """Through the API. The holds run out at once, and the sweeper is kept from noticing."""
        sale = LargeSale(rig, server, server.shop.create_sale("lua", size), size)
        sale.set("hold_seconds = 1, next_expiry = 'infinity'")
        while not wrk.measure(server.shop, sale.id, 256, 2, "random").answers["sold_out"]:
            pass
        sale.set("hold_seconds = 600")
        return sale

    def set(self, columns: str) -> None:
        self.rig.sql(self.server, f"update sales set {columns} where id = '{self.id}'")

    def audit(self) -> None:
        self._expect(self.server.shop.audit(self.id)["units_sold"])

    def list_orders(self) -> None:
        after, seen = "0", 0
        while after:
            path = f"/api/sales/{self.id}/orders?limit=1000&after={after}"
            page = json.loads(self.server.shop.call("GET", path))
            after, seen = page["next"], seen + len(page["orders"])
        self._expect(seen)

    def export(self) -> None:
        lines = self.server.shop.call("GET", f"/admin/sales/{self.id}/orders.csv").count(b"\n")
        self._expect(lines - 1)

    def rebuild(self) -> None:
        """From the loss of the gate to the next order."""
        self.rig.redis.ask("DEL", self.server.stock_key % self.id)
        self.server.shop.call("POST", f"/api/sales/{self.id}/orders", {"buyer": "next"})

    def expire(self) -> None:
        def is_done() -> bool:
            sale = json.loads(self.server.shop.call("GET", f"/api/sales/{self.id}"))
            return bool(sale["reserved"] == sale["orders"] - self.size)

        self.set("next_expiry = now()")
        wait_until("the holds expire", is_done)

    def _expect(self, orders: int) -> None:
        if orders != self.size:
            raise WrongBooks(f"a sale of {self.size} orders showed {orders}")


def table(rig: Rig) -> Table:
    yield ["Orders", "Job", "Seconds", "MB", "Another sale meanwhile: orders/s", "p99 ms"]
    rates = []
    for size in SIZES:
        with rig.server() as server:
            sale = LargeSale.filled(rig, server, size)
            yield _time(sale, "None", lambda: None)
            yield _time(sale, "Audit", sale.audit)
            yield _time(sale, "List, 1,000 a page", sale.list_orders)
            yield _time(sale, "CSV export", sale.export)
            server.shop.call("PATCH", f"/api/sales/{sale.id}", {"stock": PLENTY})
            # A gate is not rebuilt twice within half a second.
            time.sleep(0.6)
            yield _time(sale, "Rebuild", sale.rebuild)
            if size == SIZES[-1]:
                rates.append(_share_of_rate(sale))
                rig.sql(server, "analyze")
                rates.append(_share_of_rate(sale))
            yield _time(sale, "All holds expire", sale.expire)
    yield []
    yield [f"A sale with {SIZES[-1]:,} orders", "Its rate, of a new sale's on an empty table"]
    yield ["On the server that filled it from an empty table", f"{rates[0]:.0%}"]
    yield ["After `ANALYZE`", f"{rates[1]:.0%}"]


def _time(sale: LargeSale, title: str, job: Callable[[], None]) -> list[str]:
    def timed() -> float:
        started = time.monotonic()
        job()
        return time.monotonic() - started

    shop, runs = sale.server.shop, []
    other = shop.create_sale("lua", PLENTY)
    with ThreadPoolExecutor() as pool:
        seconds = pool.submit(timed)
        runs.append(wrk.measure(shop, other, 16, 1, "random"))
        while not seconds.done():
            runs.append(wrk.measure(shop, other, 16, 1, "random"))
    if any(measured.answers.keys() != {"confirmed"} for measured in runs):
        raise CannotRun(f"{title}: another sale's buyers were refused")
    return [
        f"{sale.size:,}",
        title,
        f"{seconds.result():.2f}",
        f"{sale.server.peak_megabytes():.0f}",
        f"{median(measured.answers['confirmed'] / measured.seconds for measured in runs):,.0f}",
        f"{max(measured.p99_ms for measured in runs):.0f}",
    ]


def _share_of_rate(sale: LargeSale) -> float:
    def rate(server: Server, sale_id: str) -> float:
        measured = wrk.measure(server.shop, sale_id, 256, sale.rig.seconds)
        return measured.answers["confirmed"] / measured.seconds

    shares = []
    for _ in range(sale.rig.rounds):
        with sale.rig.server() as empty:
            usual = rate(empty, empty.shop.create_sale("lua", PLENTY))
        shares.append(rate(sale.server, sale.id) / usual)
    return median(shares)

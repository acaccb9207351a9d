"""One run: a fresh sale, wrk, and a check of the books."""

import time
from dataclasses import dataclass

from harness import wrk
from harness.services import Postgres, Redis

from .contenders import Server

PLENTY = 100_000_000
SECONDS_TO_SETTLE = 10


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    connections: int
    stock: int
    # The one answer that counts towards the rate.
    counted: str


SCENARIOS = [
    Scenario("hot", "Committed orders, 256 connections", 256, PLENTY, "confirmed"),
    Scenario("sold-out", "Sold-out answers, 256 connections", 256, 100, "sold_out"),
    Scenario("alone", "Committed orders, 1 connection", 1, PLENTY, "confirmed"),
]


@dataclass(frozen=True)
class Contender:
    server: Server
    strategy: str

    @property
    def name(self) -> str:
        return f"{self.server.name} {self.strategy}"


@dataclass(frozen=True)
class Run:
    per_second: float
    p50_ms: float
    p99_ms: float
    confirmed: int
    sold_out: int
    # `busy`, any other error, or no answer.
    failed: int


Results = dict[Scenario, dict[Contender, list[Run]]]


class WrongBooks(Exception):
    """A shop's answers, its orders in Postgres and its counter in Redis disagree."""


@dataclass(frozen=True)
class Track:
    """The Redis and Postgres that all contenders run on."""

    redis: Redis
    postgres: Postgres

    def run(self, contender: Contender, scenario: Scenario, seconds: int) -> Run:
        server = contender.server
        sale = server.shop.create_sale(contender.strategy, scenario.stock)
        measured = wrk.measure(server.shop, sale, scenario.connections, seconds)
        confirmed, sold_out = measured.answers["confirmed"], measured.answers["sold_out"]
        run = Run(
            per_second=measured.answers[scenario.counted] / measured.seconds,
            p50_ms=measured.p50_ms,
            p99_ms=measured.p99_ms,
            confirmed=confirmed,
            sold_out=sold_out,
            failed=measured.answers.total() - confirmed - sold_out,
        )
        self._check_books(contender, scenario, sale, run)
        # So that no run pays for the vacuum or the checkpoint of the one before.
        self.postgres.ask("truncate orders", server.database)
        self.postgres.ask("checkpoint")
        return run

    def _check_books(self, contender: Contender, scenario: Scenario, sale: str, run: Run) -> None:
        sold, left = self._settled_books(contender.server, sale, scenario.stock)
        # wrk hangs up on the requests that are in flight when its time is over.
        unheard = scenario.connections + run.failed
        faults = {
            "it oversold": sold > scenario.stock,
            "it confirmed orders that Postgres lacks": sold < run.confirmed,
            "it made orders that it did not confirm": sold > run.confirmed + unheard,
            "it said sold out with units left": run.sold_out > 0 and sold < scenario.stock,
            "Redis and Postgres disagree": sold + left != scenario.stock,
        }
        if found := [fault for fault, happened in faults.items() if happened]:
            raise WrongBooks(
                f"{contender.name}: {', and '.join(found)} (stock {scenario.stock},"
                f" confirmed {run.confirmed}, sold in Postgres {sold}, left in Redis {left})"
            )

    def _settled_books(self, server: Server, sale: str, stock: int) -> tuple[int, int]:
        """Units sold and units left, once the shop has finished the requests in flight."""
        query = f"select coalesce(sum(quantity), 0) from orders where sale_id = '{sale}'"
        deadline, before = time.monotonic() + SECONDS_TO_SETTLE, None
        while True:
            sold = int(self.postgres.ask(query, server.database))
            left = int(self.redis.ask("GET", server.stock_key % sale))
            if (left == before and sold + left == stock) or time.monotonic() > deadline:
                return sold, left
            before = left
            time.sleep(0.1)

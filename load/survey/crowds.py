"""Crowds other than the benchmark's, each beside that one."""

import secrets
from dataclasses import dataclass
from statistics import median

from benchmark.runs import PLENTY, WrongBooks
from harness import wrk

from .rig import Rig, Table


@dataclass(frozen=True)
class Crowd:
    title: str
    connections: int = 256
    # Its name in crowds.lua.
    kind: str = ""


CROWDS = [
    Crowd("256 connections"),
    Crowd("1 connection", connections=1),
    Crowd("16 connections", connections=16),
    Crowd("5,000 connections", connections=5000),
    Crowd("Random buyers and keys", kind="random"),
    Crowd("1,000 sales at once", kind="scattered"),
    Crowd("Each buyer clicks three times", kind="repeating"),
    Crowd("Buy, then pay", kind="paying"),
    Crowd("Guests: the page, then its form", kind="guests"),
]
# Besides `confirmed`: a page, a repeat or a payment, and a form's redirect to its order.
ACCEPTED = ["confirmed", "http_200", "http_303"]


@dataclass(frozen=True)
class Run:
    orders: float
    refusals: float
    answers: float
    failed: int
    p99_ms: float
    megabytes: float


def table(rig: Rig) -> Table:
    yield ["Crowd", "Orders/s", "Refusals/s", "Answers/s", "Of the first", "Failed", "p99 ms", "MB"]
    rounds = [[_run(rig, crowd) for crowd in CROWDS] for _ in range(rig.rounds)]
    for index, crowd in enumerate(CROWDS):
        runs = [each[index] for each in rounds]
        yield [
            crowd.title,
            f"{median(run.orders for run in runs):,.0f}",
            f"{median(run.refusals for run in runs):,.0f}",
            f"{median(run.answers for run in runs):,.0f}",
            f"{median(each[index].answers / each[0].answers for each in rounds):.0%}",
            f"{sum(run.failed for run in runs):,}",
            f"{median(run.p99_ms for run in runs):,.1f}",
            f"{max(run.megabytes for run in runs):.0f}",
        ]


def _run(rig: Rig, crowd: Crowd) -> Run:
    with rig.server() as server:
        sale = server.shop.create_sale("lua", PLENTY, id=secrets.token_hex(4))
        for number in range(1000 if crowd.kind == "scattered" else 0):
            server.shop.create_sale("lua", PLENTY, id=f"{sale}-{number + 1}")
        measured = wrk.measure(server.shop, sale, crowd.connections, rig.seconds, crowd.kind)
        megabytes = server.peak_megabytes()

    orders = measured.answers["confirmed"] + measured.answers["http_303"]
    if orders > (rows := int(rig.sql(server, "select count(*) from orders"))):
        raise WrongBooks(f"{crowd.title}: {orders} orders confirmed, and {rows} in Postgres")
    rig.postgres.ask(f"drop database {server.database} with (force)")

    refusals = measured.answers["limit_reached"]
    answers = refusals + sum(measured.answers[code] for code in ACCEPTED)
    rates = (count / measured.seconds for count in (orders, refusals, answers))
    orders_rate, refusals_rate, answers_rate = rates
    failed = measured.answers.total() - answers
    return Run(orders_rate, refusals_rate, answers_rate, failed, measured.p99_ms, megabytes)

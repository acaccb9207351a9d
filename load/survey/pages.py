"""The demo's start, its rush, and the rate of a sale's page."""

import json
import time
from http.client import HTTPConnection, HTTPResponse
from statistics import median

from benchmark.runs import WrongBooks
from harness import services, wrk
from harness.processes import scratch
from harness.shop import Shop

from .large import SIZES, LargeSale
from .rig import Rig, Table

RUSHES = 20


def table(rig: Rig) -> Table:
    yield ["The demo", "Median, s", "Slowest, s"]
    with scratch() as folder:
        starts = []
        for _ in range(1 + rig.rounds):
            began = time.monotonic()
            with services.demo(rig.program, folder / "data"):
                starts.append(time.monotonic() - began)
    with services.demo(rig.program) as shop:
        rushes = [_rush(shop) for _ in range(RUSHES)]
    for title, times in {"A warm start": starts[1:], "A rush, from the click": rushes}.items():
        yield [title, f"{median(times):.2f}", f"{max(times):.2f}"]

    yield []
    yield ["A sale's page", "Pages/s", "Of `/healthz`"]
    with rig.server() as server:
        url, cookie = server.shop.url, f"Cookie: {_new_cookie(server.shop)}"
        small, large = (LargeSale.filled(rig, server, size).id for size in (10, SIZES[-1]))
        for title, sale, headers in [
            ("10 orders", small, [cookie]),
            (f"{SIZES[-1]:,} orders", large, [cookie]),
            ("The same, and every visitor is new", large, []),
        ]:
            rates = [
                (
                    wrk.page_rate(f"{url}/sales/{sale}", rig.seconds, *headers),
                    wrk.page_rate(f"{url}/healthz", rig.seconds),
                )
                for _ in range(rig.rounds)
            ]
            share = median(page / health for page, health in rates)
            yield [title, f"{median(page for page, _ in rates):,.0f}", f"{share:.0%}"]


def _rush(shop: Shop) -> float:
    cookie, clicked, board = _new_cookie(shop), time.monotonic(), ""
    started = _ask(shop, "POST", "/rush", Cookie=cookie, Accept="application/json")
    for line in _ask(shop, "GET", json.load(started)["events"]):
        if line == b"\n" and "data-over" in board:
            break
        board = "" if line == b"\n" else board + line.decode()
    if (board.count(">Oversold by"), board.count(">Exactly")) != (1, 2):
        raise WrongBooks(f"a rush ended otherwise than with one oversell: {board[-200:]}")
    return time.monotonic() - clicked


def _new_cookie(shop: Shop) -> str:
    return _ask(shop, "GET", "/").headers["set-cookie"].split(";")[0]


def _ask(shop: Shop, method: str, path: str, **headers: str) -> HTTPResponse:
    connection = HTTPConnection(shop.url.removeprefix("http://"), timeout=60)
    connection.request(method, path, headers=headers)
    return connection.getresponse()

"""A large crowd, while Postgres is frozen."""

import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from benchmark.contenders import Server
from benchmark.runs import PLENTY, WrongBooks
from harness import wrk
from harness.processes import run

from .rig import Rig, Table, wait_until

CONNECTIONS = 5000
BEFORE, FROZEN, AFTER = 2, 30, 3


def table(rig: Rig) -> Table:
    yield [f"{CONNECTIONS:,} connections, and Postgres frozen for {FROZEN} s", "Result"]
    with rig.server() as server, ThreadPoolExecutor() as pool:
        sale = server.shop.create_sale("lua", PLENTY)
        running = pool.submit(wrk.measure, server.shop, sale, CONNECTIONS, BEFORE + FROZEN + AFTER)
        time.sleep(BEFORE)
        with _postgres_frozen(rig, server):
            time.sleep(FROZEN)
        thawed, orders = time.monotonic(), _orders(rig, server)
        wait_until("orders resume", lambda: _orders(rig, server) > orders)
        recovery = time.monotonic() - thawed
        measured = running.result()
        wait_until("the books agree", lambda: server.shop.audit(sale)["verdict"] == "exact")
        megabytes = server.peak_megabytes()

    heard = measured.answers
    most = heard["confirmed"] + heard["outcome_unknown"] + CONNECTIONS
    if not heard["confirmed"] <= (orders := _orders(rig, server)) <= most:
        raise WrongBooks(f"buyers heard {dict(heard)}, and Postgres has {orders} orders")
    yield ["Answers", ", ".join(f"{count:,} `{code}`" for code, count in heard.most_common())]
    yield ["Slowest answer", f"{measured.longest_ms / 1000:.1f} s"]
    yield ["Server's peak memory", f"{megabytes:.0f} MB"]
    yield ["From the thaw to new orders", f"{recovery:.1f} s"]


def _orders(rig: Rig, server: Server) -> int:
    return int(rig.sql(server, "select count(*) from orders"))


@contextmanager
def _postgres_frozen(rig: Rig, server: Server) -> Iterator[None]:
    leader = int(rig.sql(server, "select pg_read_file('postmaster.pid')").split()[0])
    os.kill(leader, signal.SIGSTOP)
    children = run("pgrep", "--parent", str(leader)).split()

    def send(number: signal.Signals) -> None:
        for pid in [*map(int, children), leader]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    try:
        send(signal.SIGSTOP)
        yield
    finally:
        send(signal.SIGCONT)

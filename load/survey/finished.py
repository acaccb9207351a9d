"""A shop with very many finished sales, beside one with few."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmark.contenders import Server
from harness import wrk

from .rig import Rig, Table, wait_until

COUNTS = [20, 10_000]
IDLE_SECONDS = 3


def table(rig: Rig) -> Table:
    yield ["Finished sales", "Start-up, ms", "Idle CPU, ms/s", "Storefront pages/s"]
    databases = [_fill(rig, count) for count in COUNTS]
    rounds = [[_run(rig, database) for database in databases] for _ in range(rig.rounds)]
    for index, count in enumerate(COUNTS):
        columns = zip(*(each[index] for each in rounds), strict=True)
        start, idle, pages = map(median, columns)
        yield [f"{count:,}", f"{start:.0f}", f"{idle:.1f}", f"{pages:,.0f}"]


def _fill(rig: Rig, count: int) -> str:
    with rig.server() as server:
        terms = {"listed": True, "ends_at": "2020-01-01T00:00:00Z"}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: server.shop.create_sale("lua", 1, **terms), range(count)))
        watched = "select count(*) from sales where watched"
        wait_until("the sales go quiet", lambda: rig.sql(server, watched) == "0")
    return server.database


def _run(rig: Rig, database: str) -> tuple[float, float, float]:
    started = time.monotonic()
    with rig.server(database) as server:
        start_ms = (time.monotonic() - started) * 1000
        pages = wrk.page_rate(f"{server.shop.url}/", rig.seconds)
        return start_ms, _idle_cpu(rig, server), pages


def _idle_cpu(rig: Rig, server: Server) -> float:
    """Milliseconds a second, in the server and its Postgres processes: the sweeper's cost."""
    others = "datname = current_database() and pid <> pg_backend_pid()"
    backends = rig.sql(server, f"select pid from pg_stat_activity where {others}").split()
    pids = [server.pid, *backends]
    threads = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")]

    def nanoseconds() -> int:
        return sum(int(file.read_text().split()[0]) for file in threads)

    before = nanoseconds()
    time.sleep(IDLE_SECONDS)
    return (nanoseconds() - before) / 1e6 / IDLE_SECONDS

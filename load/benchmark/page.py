"""The results as Markdown, and their place in performance.md."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import CannotRun
from harness.processes import run

from . import chart
from .contenders import JAVA, JAVA_FLAGS, SPRING
from .runs import Contender, Results, Run, Track

BEGIN = "<!-- load/bench rewrites everything from here -->"
END = "<!-- to here -->"


@dataclass(frozen=True)
class Timing:
    rounds: int
    seconds: int
    warm_up: int


class Page:
    def __init__(self, folder: Path) -> None:
        """Finds a page that cannot be rewritten before minutes are spent on measuring."""
        self.path = folder / "performance.md"
        if not self.path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.path.write_text(f"# Performance\n\n{BEGIN}\n{END}\n")
        self._own_text()

    def rewrite(self, results: Results, text: str) -> None:
        before, after = self._own_text()
        picture = "![The rates in the tables below, as bars](performance.svg)"
        self.path.write_text(f"{before}{BEGIN}\n\n{picture}\n\n{text}\n\n{END}{after}")
        self.path.with_suffix(".svg").write_text(chart.draw(results))

    def _own_text(self) -> tuple[str, str]:
        before, _, rest = self.path.read_text().partition(BEGIN)
        _, end, after = rest.partition(END)
        if not end:
            raise CannotRun(f"{self.path} lacks the lines `{BEGIN}` and `{END}`")
        return before, after


def tables(results: Results) -> str:
    lines = []
    for scenario, contenders in results.items():
        lines += [
            f"### {scenario.title}\n",
            "| Shop | Per second | Range | × Spring | p50 ms | p99 ms"
            " | Orders | Sold out | Failed |",
            "|---" + "|--:" * 8 + "|",
            *(_row(contender, contenders) for contender in contenders),
            "",
        ]
    servers = {who.server: None for contenders in results.values() for who in contenders}
    peaks = ", ".join(f"{server.name} {server.peak_megabytes():.0f} MB" for server in servers)
    return "\n".join([*lines, f"Peak resident memory of the server: {peaks}."])


def _row(contender: Contender, everyone: dict[Contender, list[Run]]) -> str:
    runs = everyone[contender]
    rates = [run.per_second for run in runs]
    ratios = [
        ours.per_second / theirs.per_second
        for rival, rival_runs in everyone.items()
        if rival != contender and rival.name == f"Spring {contender.strategy}"
        for ours, theirs in zip(runs, rival_runs, strict=True)
        if theirs.per_second
    ]
    cells = [
        f"{contender.server.name} `{contender.strategy}`",
        f"{median(rates):,.0f}",
        f"{min(rates):,.0f}–{max(rates):,.0f}",
        f"{median(ratios):.1f}" if ratios else "",
        f"{median(run.p50_ms for run in runs):,.2f}",
        f"{median(run.p99_ms for run in runs):,.2f}",
        f"{sum(run.confirmed for run in runs):,}",
        f"{sum(run.sold_out for run in runs):,}",
        f"{sum(run.failed for run in runs):,}",
    ]
    return f"| {' | '.join(cells)} |"


def method(timing: Timing, track: Track) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    redis = re.findall(r"redis_version:(\S+)", track.redis.ask("INFO", "server"))[0]
    postgres = track.postgres.ask("show server_version").split()[0]
    java = run(JAVA, "--version").split()[1]
    boot, _, redisson = re.findall(r"<version>(.*)</version>", (SPRING / "pom.xml").read_text())
    return f"""### Method

- Command: `load/bench --rounds {timing.rounds} --seconds {timing.seconds} \
--warm-up {timing.warm_up}`.
- Hardware: {len(os.sched_getaffinity(0))} cores of {processor[0]} and {memory:.0f} GB, \
shared by the client, the shop, Redis {redis} and Postgres {postgres} (`fsync` on), over loopback.
- Shops: one `seckill serve` with its default settings, and [the Spring shop](../load/peers/shop) \
on Spring Boot {boot}, Redisson {redisson} and Java {java} (`{" ".join(JAVA_FLAGS)}`), after \
{timing.warm_up} s of warm-up. Both commit an order before they confirm it.
- Client: wrk, in a closed loop, with a new buyer and key for each request. A run is \
{timing.seconds} s on a fresh sale and an empty `orders` table. The shops take turns, in an \
order that is reversed each round.
- Rates and latencies are medians of the rounds. "× Spring" is the median of each round's ratio \
to the Spring shop with the same strategy. The last three columns count the answers of all \
rounds; "Failed" is `busy`, any other error, or no answer.
- After every run, the confirmations, the orders in Postgres and the counter in Redis agreed."""

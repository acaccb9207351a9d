"""Sends wrk at one sale."""

import json
from collections import Counter
from dataclasses import dataclass

from . import LOAD, CannotRun
from .processes import run
from .shop import Shop


@dataclass(frozen=True)
class Measured:
    seconds: float
    p50_ms: float
    p99_ms: float
    longest_ms: float
    # By the code of the refusal, or `confirmed`, or `no_answer`.
    answers: Counter[str]


def measure(shop: Shop, sale: str, connections: int, seconds: int, kind: str = "") -> Measured:
    """Every request is a new buyer, unless `kind` names another crowd in crowds.lua."""
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "15s"]
    url = f"{shop.url}/api/sales/{sale}/orders"
    script = LOAD / ("crowds.lua" if kind else "buy.lua")
    output = run("wrk", *flags, "-s", script, url, "--", kind, env=shop.environment())
    summary = json.loads(output.splitlines()[-1])
    return Measured(**summary | {"answers": +Counter(summary["answers"])})


def page_rate(url: str, seconds: int, *headers: str) -> float:
    output = run("wrk", "-t1", "-c256", f"-d{seconds}s", *(f"-H{it}" for it in headers), url)
    if "Non-2xx" in output:
        raise CannotRun(f"{url} answered with errors")
    return float(output.partition("Requests/sec:")[2].split()[0])

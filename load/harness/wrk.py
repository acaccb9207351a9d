"""Sends wrk, with buy.lua, at one sale."""

import json
from collections import Counter
from dataclasses import dataclass

from . import LOAD
from .processes import run
from .shop import Shop


@dataclass(frozen=True)
class Rush:
    seconds: float
    p50_ms: float
    p99_ms: float
    # By the code of the refusal, or `confirmed`, or `no_answer`.
    answers: Counter[str]


def rush(shop: Shop, sale: str, connections: int, seconds: int) -> Rush:
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "15s"]
    url = f"{shop.url}/api/sales/{sale}/orders"
    output = run("wrk", *flags, "-s", LOAD / "buy.lua", url, env=shop.environment())
    summary = json.loads(output.splitlines()[-1])
    return Rush(**summary | {"answers": +Counter(summary["answers"])})

"""Sends a crowd at fresh sales, and judges each from the crowd's answers and the shop's audit."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from . import ALL_IS_WELL, NO_ANSWER, PROMISE_BROKEN
from .shop import Shop

STOCK = 20
BUYERS = 200
# A slow shop answers some of a crowd with `busy`, so it may take more than one to sell out.
MOST_CROWDS = 10
SECONDS_TO_SETTLE = 10

# Sends `BUYERS` at once at a sale. Counts `confirmed`, `no_answer`, and each code of refusal.
Crowd = Callable[[str], Counter[str]]


def prove(shop: Shop, crowd: Crowd, strategy: str, rounds: int, *, guard: bool) -> int:
    """Stops at the first sale that is not exact, and keeps that one as evidence."""
    for _ in range(rounds):
        sale = shop.create_sale(strategy, STOCK, guard=guard)
        answers = _sell_out(sale, crowd)
        audit = _settled_audit(shop, sale)
        verdict = _judge(answers, audit)
        heard = ", ".join(f"{count} {code}" for code, count in sorted(answers.items()))
        counter = "no counter" if audit["gate_stock"] is None else audit["gate_stock"]
        print(
            f"{sale}  stock {STOCK} | Postgres sold {audit['units_sold']} | Redis has {counter}"
            f" | buyers heard {heard}",
            flush=True,
        )
        if verdict != "exact":
            print(f"{strategy}: {verdict}")
            return NO_ANSWER if verdict == "inconclusive" else PROMISE_BROKEN
        shop.delete_sale(sale)
    print(f"{strategy}: exact in {rounds} of {rounds} sales")
    return ALL_IS_WELL


def _sell_out(sale: str, crowd: Crowd) -> Counter[str]:
    answers: Counter[str] = Counter()
    for _ in range(MOST_CROWDS):
        answers += crowd(sale)
        if answers["sold_out"]:
            break
    return answers


def _settled_audit(shop: Shop, sale: str) -> dict[str, Any]:
    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while (audit := shop.audit(sale))["verdict"] == "settling" and time.monotonic() < deadline:
        time.sleep(0.2)
    return audit


def _judge(answers: Counter[str], audit: dict[str, Any]) -> str:
    sold, counter = audit["units_sold"], audit["gate_stock"]
    if audit["verdict"] == "oversold" or max(answers["confirmed"], sold) > STOCK:
        return "oversold"
    if answers["confirmed"] > sold:
        return "lost-orders"
    if not answers["sold_out"]:
        return "inconclusive"
    if sold < STOCK or (counter is not None and counter < 0):
        return "undersold"
    return "exact" if audit["verdict"] == "exact" else "drifted"

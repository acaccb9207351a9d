"""A flash sale in Locust. `load/prove locust STRATEGY` runs it, and so does:

    locust -f load/locustfile.py --headless --host URL --strategy STRATEGY

The users wait at a starting gate. For each sale they are let through together, and buy once.
"""

import os
from argparse import ArgumentParser
from collections import Counter
from typing import Any
from uuid import uuid4

import gevent
from gevent.queue import JoinableQueue
from locust import FastHttpUser, events, task
from locust.env import Environment

from harness import NO_ANSWER, exit_status, positive, proof
from harness.shop import Shop

# A sale, and where to count the answer.
tickets: "JoinableQueue[tuple[str, Counter[str]]]" = JoinableQueue()


class Buyer(FastHttpUser):
    @task
    def buy(self) -> None:
        sale, answers = tickets.get()
        try:
            answers.update([self.order(sale)])
        finally:
            tickets.task_done()

    def order(self, sale: str) -> str:
        with self.client.post(
            f"/api/sales/{sale}/orders",
            name="/api/sales/{id}/orders",
            json={"buyer": uuid4().hex, "quantity": 1},
            headers={
                "Authorization": f"Bearer {os.environ['SECKILL_TOKEN'].strip()}",
                "Idempotency-Key": uuid4().hex,
            },
            catch_response=True,
        ) as response:
            if response.status_code == 201:
                return "confirmed"
            try:
                code = str(response.json()["code"])
            except (ValueError, LookupError, TypeError):
                return "no_answer"
            # Most of a crowd is turned away, and that is no fault.
            if code == "sold_out":
                response.success()
            return code


def crowd(sale: str) -> Counter[str]:
    answers: Counter[str] = Counter()
    for _ in range(proof.BUYERS):
        tickets.put((sale, answers))
    tickets.join()
    return answers


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--strategy", default="lua", help="How the shop takes stock")
    parser.add_argument("--rounds", type=positive, default=30, help="How many fresh sales")
    parser.add_argument("--guard", action="store_true", help="Keep the guard in Postgres on")
    parser.set_defaults(num_users=proof.BUYERS, spawn_rate=100)


def direct(environment: Environment, **_: Any) -> None:
    """Once every user is at the gate, runs the sales and ends with the verdict's exit status."""
    options, runner = environment.parsed_options, environment.runner
    assert options is not None
    assert runner is not None
    # A run that is cut short has proved nothing.
    environment.process_exit_code = NO_ANSWER

    def judge() -> int:
        shop = Shop.at(environment.host or "")
        return proof.prove(shop, crowd, options.strategy, options.rounds, guard=options.guard)

    def run() -> None:
        environment.process_exit_code = exit_status(judge)
        runner.quit()

    events.spawning_complete.add_listener(lambda **_: gevent.spawn(run))


events.init_command_line_parser.add_listener(add_options)
events.init.add_listener(direct)

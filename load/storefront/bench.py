"""One shop server on its own Redis and Postgres, and a guest who visits it."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

from harness import CannotRun, services
from harness.processes import free_port, run, server
from harness.shop import Shop


@dataclass(frozen=True)
class Bench:
    shop: Shop
    pid: int
    redis: services.Redis
    postgres: services.Postgres

    def sale_with_orders(self, orders: int) -> str:
        """The orders are paid, and written straight to Postgres, which is quicker than buying."""
        sale = self.shop.create_sale("db-row-lock", 2 * orders)
        self.postgres.ask(f"""
            insert into orders (id, number, quantity, created_at, expires_at, sale_id, buyer, status)
            select lpad(to_hex({orders}::bigint * {orders} + n), 32, '0')::uuid, n, 1, now(), now(),
                   '{sale}', 'buyer-' || n, 'paid'
            from generate_series(1, {orders}) as n;
            update sales set sold = {orders}, paid = {orders}, last_number = {orders}
            where id = '{sale}';
            analyze""")
        return sale

    def add_sales(self, count: int, *, finished: bool) -> None:
        self.postgres.ask(f"""
            insert into sales (id, name, price_cents, listed, strategy, guard, hold_seconds,
                               starts_at, ends_at, stock, lowest_stock, watched)
            select '{finished}-' || n, 'Sale ' || n, 900, true, 'db-row-lock', true, 600,
                   now() - interval '2 h', case when {finished} then now() end, 10, 10, false
            from generate_series(1, {count}) as n;
            analyze sales""")

    def rate(self, path: str, *flags: str | Path, **settings: str) -> float:
        """Requests a second, none of which may fail."""
        load = ["wrk", "-t1", "-c256", "-d2s", *flags, self.shop.url + path]
        output = run(*load, env=self.shop.environment() | settings)
        if "Non-2xx" in output or "Socket errors" in output:
            raise CannotRun(f"some requests for {path} failed: {output}")
        return float(re.findall(r"Requests/sec:\s*([\d.]+)", output)[0])


@contextmanager
def bench(seckill: Path) -> Iterator[Bench]:
    shop = Shop(f"http://127.0.0.1:{free_port()}", secrets.token_hex())
    with services.redis() as redis, services.postgres() as postgres:
        settings = shop.environment() | {
            "SECKILL_LISTEN": shop.url.removeprefix("http://"),
            "REDIS_URL": redis.url,
            "DATABASE_URL": postgres.url("postgres"),
        }
        with server(seckill, "serve", probe=shop.check_ready, env=settings) as pid:
            yield Bench(shop, pid, redis, postgres)


class Visit:
    """One connection to the shop."""

    def __init__(self, shop: Shop) -> None:
        self.connection = HTTPConnection(shop.url.removeprefix("http://"), timeout=60)

    def ask(self, method: str, path: str, body: str | None = None, **headers: str) -> HTTPResponse:
        self.connection.request(method, path, body, headers)
        answer = self.connection.getresponse()
        if answer.status >= 400:
            raise CannotRun(f"{method} {path} answered {answer.status}")
        return answer

    def new_cookie(self) -> str:
        answer = self.ask("GET", "/admin/sign-in")
        answer.read()
        return answer.headers["set-cookie"].split(";")[0]

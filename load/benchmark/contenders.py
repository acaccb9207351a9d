"""Builds and starts the shops that are compared. Each has a database of its own."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import LOAD, ROOT
from harness.processes import free_port, run, server
from harness.services import Postgres, Redis
from harness.shop import Shop

SPRING = LOAD / "peers/shop"
JAVA = Path(os.environ["JAVA_HOME"], "bin/java") if "JAVA_HOME" in os.environ else "java"
# The collector with the best throughput, and a heap that it never has to resize.
JAVA_FLAGS = ["-XX:+UseParallelGC", "-Xms512m", "-Xmx512m"]


@dataclass(frozen=True)
class Server:
    name: str
    shop: Shop
    pid: int
    database: str
    # Where Redis counts the units left, with %s for the sale.
    stock_key: str
    # Whether it must run for a while before it is at full speed.
    has_jit: bool

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def build_seckill() -> Path:
    run("cargo", "build", "--release", "--locked", cwd=ROOT)
    return ROOT / "target/release/seckill"


def build_spring() -> None:
    run("mvn", "--quiet", "--batch-mode", "package", "-DskipTests", cwd=SPRING)


@contextmanager
def seckill(program: Path, redis: Redis, postgres: Postgres, database: str) -> Iterator[Server]:
    """With its default settings."""
    address = f"127.0.0.1:{free_port()}"
    shop = Shop(f"http://{address}", secrets.token_hex())
    settings = shop.environment() | {
        "SECKILL_LISTEN": address,
        "REDIS_URL": redis.url,
        "DATABASE_URL": postgres.url(database),
    }
    with server(program, "serve", probe=shop.check_ready, env=settings) as pid:
        yield Server("seckill", shop, pid, database, "seckill:{%s}:stock", has_jit=False)


@contextmanager
def spring(redis: Redis, postgres: Postgres) -> Iterator[Server]:
    database = postgres.new_database()
    port = free_port()
    shop = Shop(f"http://127.0.0.1:{port}", secrets.token_hex())
    settings = shop.environment() | {
        "SERVER_PORT": str(port),
        "REDIS_URL": redis.url,
        "SPRING_DATASOURCE_URL": f"jdbc:postgresql://127.0.0.1:{postgres.port}/{database}",
        "SPRING_DATASOURCE_USERNAME": "postgres",
        "SPRING_DATASOURCE_PASSWORD": postgres.password,
    }
    command = [JAVA, *JAVA_FLAGS, "-jar", SPRING / "target/shop.jar"]
    with server(*command, probe=lambda: shop.create_sale("lua", 0), env=settings) as pid:
        yield Server("Spring", shop, pid, database, "shop:{%s}:stock", has_jit=True)

"""Throwaway services: a whole `seckill demo`, or a bare Redis and Postgres."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .processes import free_port, run, scratch, server
from .shop import Shop


@contextmanager
def demo(seckill: Path, data: Path | None = None) -> Iterator[Shop]:
    """Two lab servers behind one address, on a Redis and a Postgres of their own."""
    address = f"127.0.0.1:{free_port()}"
    shop = Shop(f"http://{address}", secrets.token_hex())
    with scratch() as folder:
        flags = ["--listen", address, "--data-dir", str(data or folder / "data")]
        with server(seckill, "demo", *flags, probe=shop.check_ready, env=shop.environment()):
            yield shop


@dataclass(frozen=True)
class Redis:
    port: int
    password: str

    @property
    def url(self) -> str:
        return f"redis://default:{self.password}@127.0.0.1:{self.port}"

    def ask(self, *words: str) -> str:
        settings = os.environ | {"REDISCLI_AUTH": self.password}
        return run("redis-cli", "-e", "-p", str(self.port), *words, env=settings)


@contextmanager
def redis() -> Iterator[Redis]:
    service = Redis(free_port(), secrets.token_hex())
    with scratch() as folder:
        config = folder / "redis.conf"
        config.touch(0o600)
        config.write_text(
            f'bind 127.0.0.1\nport {service.port}\nrequirepass {service.password}\nsave ""\n'
        )
        with server("redis-server", config, probe=lambda: service.ask("PING"), cwd=folder):
            yield service


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str

    def url(self, database: str) -> str:
        return f"postgres://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"load_{secrets.token_hex(4)}"
        self.ask(f"create database {name}")
        return name

    def ask(self, sql: str, database: str = "postgres") -> str:
        settings = os.environ | {"PGPASSWORD": self.password}
        address = f"postgres://postgres@127.0.0.1:{self.port}/{database}"
        return run("psql", "-XAt", "-c", sql, address, env=settings)


@contextmanager
def postgres() -> Iterator[Postgres]:
    """With its default settings, so `fsync` and `synchronous_commit` are on."""
    service = Postgres(free_port(), secrets.token_hex())
    programs = Path(run("pg_config", "--bindir"))
    with scratch() as folder:
        options: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        password = folder / "password"
        password.write_text(service.password)
        setup = ["--no-sync", "-U", "postgres", "-A", "password", "-E", "UTF8", "--locale=C"]
        run(programs / "initdb", *setup, "--pwfile", password, "data", **options)
        password.unlink()
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(service.port), "-k", ""]
        with server(
            programs / "postgres", *flags, probe=lambda: service.ask("select 1"), **options
        ):
            yield service

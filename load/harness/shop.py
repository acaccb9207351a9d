"""The operator's side of a shop's API."""

import json
import os
import secrets
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from . import CannotRun

# The crowd goes straight to the shop, so these requests do too.
_DIRECT = build_opener(ProxyHandler({}))


@dataclass(frozen=True)
class Shop:
    url: str
    token: str

    @staticmethod
    def at(url: str) -> "Shop":
        """A shop that is already running, whose token is in the environment."""
        url, token = url.strip().rstrip("/"), os.environ.get("SECKILL_TOKEN", "").strip()
        if not url.lower().startswith(("http://", "https://")):
            raise CannotRun(f"the shop's address must start with http:// or https://, not {url!r}")
        if not token:
            raise CannotRun("set SECKILL_TOKEN to the operator's token")
        return Shop(url, token)

    def environment(self) -> dict[str, str]:
        return os.environ | {"SECKILL_URL": self.url, "SECKILL_TOKEN": self.token}

    def check_ready(self) -> None:
        self.call("GET", "/readyz")

    def create_sale(self, strategy: str, stock: int, **terms: object) -> str:
        """Returns the id of a new sale, which by default stays off the storefront."""
        usual = {"id": f"load-{secrets.token_hex(6)}", "name": "Load test", "listed": False}
        sale = usual | {"strategy": strategy, "stock": stock} | terms
        return str(json.loads(self.call("POST", "/api/sales", sale))["id"])

    def delete_sale(self, sale: str) -> None:
        self.call("DELETE", f"/api/sales/{sale}")

    def audit(self, sale: str) -> dict[str, Any]:
        return dict(json.loads(self.call("GET", f"/api/sales/{sale}/audit")))

    def call(self, method: str, path: str, body: object = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, headers, method=method)
        try:
            with _DIRECT.open(request, timeout=15) as answer:
                return bytes(answer.read())
        except HTTPError as refusal:
            said = refusal.read(500).decode(errors="replace")
            raise CannotRun(f"{method} {path} answered {refusal.code}: {said}") from refusal
        except (OSError, HTTPException) as cause:
            raise CannotRun(f"cannot reach {self.url}: {cause}") from cause

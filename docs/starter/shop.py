"""A flash-sale shop that is BROKEN ON PURPOSE. Mend it until `seckill race --url` passes."""

import json
import sqlite3
import tempfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
FOLDER = tempfile.TemporaryDirectory()
TABLES = """create table if not exists sales (id primary key, stock);
            create table if not exists orders (id integer primary key, sale, buyer, key)"""


def buy(db: sqlite3.Connection, sale: str, buyer: str, quantity: int, key: str) -> tuple[int, Json]:
    (stock,) = db.execute("select stock from sales where id = ?", [sale]).fetchone()
    if stock < quantity:
        return 409, {"code": "not_enough_stock" if stock > 0 else "sold_out"}
    db.execute("update sales set stock = stock - ? where id = ?", [quantity, sale])
    order = db.execute("insert into orders values (null, ?, ?, ?)", [sale, buyer, key])
    return 201, {"id": order.lastrowid}


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with closing(sqlite3.connect(f"{FOLDER.name}/shop.db", timeout=30)) as db, db:
            db.executescript(f"pragma synchronous = off; {TABLES}")
            if self.path == "/api/sales":
                db.execute("insert into sales values (?, ?)", [body["id"], body["stock"]])
                status, answer = 201, {"id": body["id"]}
            else:  # /api/sales/SALE/orders
                sale, key = self.path.split("/")[3], self.headers["Idempotency-Key"]
                status, answer = buy(db, sale, body["buyer"], body["quantity"], key)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


ThreadingHTTPServer.request_queue_size = 1024
server = ThreadingHTTPServer(("127.0.0.1", 9000), Shop)
print("The shop is open at http://127.0.0.1:9000", flush=True)
server.serve_forever()

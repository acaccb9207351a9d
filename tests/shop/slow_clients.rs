//! Clients that send half a request, or do not read their answer, cost little and are dropped.

use std::{net::SocketAddr, time::Duration};

use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
    time::timeout,
};

use crate::support::{TOKEN, World};

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const JSON: &str = "Content-Type: application/json";
/// Longer than any of the server's limits. It only keeps a failing test from hanging.
const TEST_TIMEOUT: Duration = Duration::from_secs(50);

/// Sends `text` on a new connection, whose receive buffer is small so that it soon fills.
async fn send(server: SocketAddr, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut stream = socket.connect(server).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// The operator's request line and first headers, without the empty line that ends them.
fn head(route: &str) -> String {
    format!("{route} HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {TOKEN}\r\n")
}

/// Everything that the server sends before it closes the connection. `None` if it never does.
async fn answer_to(server: SocketAddr, text: &str) -> Option<String> {
    let (mut stream, mut answer) = (send(server, text).await, String::new());
    let closed = timeout(TEST_TIMEOUT, stream.read_to_string(&mut answer)).await;
    closed.ok().map(|_| answer)
}

/// Fills the storefront, so that each of its events is large.
async fn twelve_sales(world: &World) -> String {
    let sales = join_all([(); 12].map(|()| world.sale(json!({"stock": 5})))).await;
    sales[0].clone()
}

/// Reads a stream of events up to the one with this name, and counts the names on the way.
async fn names_until(events: &mut BufReader<TcpStream>, name: &str) -> usize {
    let (mut names, mut lines) = (0, events.lines());
    loop {
        let line = timeout(TEST_TIMEOUT, lines.next_line()).await;
        let line = line.unwrap().unwrap().expect("the stream goes on");
        names += usize::from(line.contains("Name "));
        if line.contains(name) {
            return names;
        }
    }
}

#[tokio::test]
async fn half_a_body_gets_an_answer_and_loses_its_connection() {
    let world = World::start().await;
    world.sale(json!({"id": "tea", "stock": 5})).await;
    let routes = [
        ("POST /api/sales", JSON, 400),
        ("PATCH /api/sales/tea", JSON, 400),
        ("POST /api/sales/tea/orders", JSON, 400),
        ("POST /api/sales/tea/orders", FORM, 415),
        ("POST /sales/tea/orders", FORM, 400),
        ("POST /sales/tea/orders", JSON, 415),
        ("POST /orders", FORM, 400),
        ("POST /admin/sign-in", FORM, 400),
        ("POST /admin/zone", FORM, 400),
        ("POST /admin/new", FORM, 400),
        ("POST /admin/sales/tea", FORM, 400),
        ("POST /admin/sales/tea/edit", FORM, 400),
        ("POST /join", FORM, 400),
        ("POST /lab/1", FORM, 400),
        ("POST /lab/projector", FORM, 400),
        // These ignore the body.
        ("POST /api/orders/none/pay", JSON, 404),
        ("POST /admin/sign-out", FORM, 303),
        ("POST /nothing", FORM, 404),
        ("GET /healthz", FORM, 200),
        ("HEAD /", FORM, 200),
    ];
    let halves = [
        "Content-Length: 100\r\n\r\na=",
        "Transfer-Encoding: chunked\r\n\r\n2\r\na=\r\n",
    ];

    let server = world.servers[1].address();
    let cases = routes.iter().flat_map(|it| halves.map(|half| (it, half)));
    let failures = join_all(cases.map(async |((route, kind, status), half)| {
        let answer = answer_to(server, &format!("{}{kind}\r\n{half}", head(route))).await;
        let expected = format!("HTTP/1.1 {status}");
        let is_right = answer.as_ref().is_some_and(|it| it.starts_with(&expected));
        (!is_right).then(|| format!("{route} with {half:?}: {answer:.40?}"))
    }));
    let failures = Vec::from_iter(failures.await.into_iter().flatten());
    assert!(failures.is_empty(), "{failures:#?}");
}

#[tokio::test]
async fn a_chunked_body_is_read_up_to_the_limit_and_a_whole_one_keeps_its_connection() {
    let world = World::start().await;
    world.sale(json!({"id": "tea", "stock": 5})).await;
    let server = world.servers[1].address();
    let chunked = |route, kind, body: &str| {
        let (head, length) = (head(route), body.len());
        format!("{head}{kind}\r\nTransfer-Encoding: chunked\r\n\r\n{length:x}\r\n{body}\r\n")
    };

    let purchase = chunked("POST /api/sales/tea/orders", JSON, r#"{"buyer": "ada"}"#);
    let last = head("GET /healthz") + "Connection: close\r\n\r\n";
    let both = answer_to(server, &format!("{purchase}0\r\n\r\n{last}")).await;
    let both = both.unwrap();
    assert!(both.starts_with("HTTP/1.1 201") && both.ends_with("ok\n"));

    for (route, kind) in [("POST /api/sales", JSON), ("POST /orders", FORM)] {
        let endless = chunked(route, kind, &"a".repeat(20_000));
        let answer = answer_to(server, &endless).await.expect("it is closed");
        assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_watcher_that_falls_behind_skips_to_the_latest_state() {
    const CHANGES: usize = 20;
    let world = World::start().await;
    let sale = twelve_sales(&world).await;
    let (server, watch) = (world.servers[1].address(), head("GET /events") + "\r\n");
    let mut slow = BufReader::new(send(server, &watch).await);
    let mut quick = BufReader::new(send(server, &watch).await);

    for number in 1..=CHANGES {
        let name = format!("Name {number}.");
        world.a.change(&sale, json!({"name": name})).await;
        names_until(&mut quick, &name).await;
    }

    let queued = names_until(&mut slow, &format!("Name {CHANGES}.")).await;
    assert!(queued < CHANGES / 2, "{queued} states were kept for it");
}

/// These cases are one test because each has to wait out one of the server's long limits.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_client_that_stops_reading_or_stops_within_its_headers_is_dropped() {
    let world = &World::start().await;
    let sale = &twelve_sales(world).await;
    let terms = json!({"id": "tea", "stock": 500});
    world.sale(terms).await;
    join_all((0..500).map(async |n| world.a.insist("tea", &format!("{n:0200}"), 1).await)).await;
    let server = world.servers[1].address();

    // Reading would let the server go on, so the client looks for the server's end of the
    // connection in the kernel's table.
    let is_dropped_unread = async |route| {
        let stream = send(server, &(head(route) + "\r\n")).await;
        let client = stream.local_addr().unwrap().port();
        let ends = format!(":{:04X} 0100007F:{client:04X} ", server.port());
        stream.readable().await.unwrap();
        let dropped = timeout(TEST_TIMEOUT, async {
            while std::fs::read_to_string("/proc/net/tcp")
                .unwrap()
                .contains(&ends)
            {
                let name = json!({"name": uuid::Uuid::new_v4()});
                world.a.change(sale, name).await;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
        dropped.await.is_ok()
    };
    let one_and_a_half = head("GET /healthz") + "\r\n" + &head("GET /healthz");

    let (watcher, export, list, answers) = tokio::join!(
        is_dropped_unread("GET /events"),
        is_dropped_unread("GET /admin/sales/tea/orders.csv"),
        is_dropped_unread("GET /api/sales/tea/orders?limit=500"),
        answer_to(server, &one_and_a_half),
    );
    assert!(answers.unwrap().contains("ok\nHTTP/1.1 408"));
    assert_eq!((watcher, export, list), (true, true, true));
}

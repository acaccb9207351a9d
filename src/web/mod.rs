//! The shop over HTTP.

mod admin;
mod api;
mod assets;
mod caller;
mod error_page;
mod input;
mod lab;
mod listener;
mod live;
mod middleware;
mod operation;
mod page;
mod pages;
mod problem;
pub mod rush;
mod trace;

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use actix_web::{App, HttpRequest, HttpServer, dev::Server, middleware::from_fn, web};

pub use caller::Credentials;
pub use listener::listen;
pub use trace::InRequestSpan;

use crate::{
    domain::{Missing, Problem},
    lab::Lab,
    shop::{Shop, Storefront},
};

/// Past this many, a new connection waits in the kernel's queue.
const MAX_CONNECTIONS: usize = 16_000;
/// It is long because a client that opens thousands of connections is slow to use the first one.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(30);
/// No more of a streamed answer is made while this much waits to be sent. So a watcher who is slow
/// skips the states in between, and one who never reads costs one event.
const WRITE_BUFFER: usize = 2 * 1024;

/// What every handler can reach.
pub struct Site {
    pub shop: Arc<Shop>,
    pub credentials: Credentials,
    /// The URL of each of the shop's servers, for the lab's crowds.
    pub servers: Vec<String>,
    /// The URL by which a classroom reaches the shop, with no slash at its end.
    pub advertised: Option<String>,
    /// Only with the lab on.
    pub rushes: Option<rush::Rushes>,
    pub lab: Option<Lab>,
    storefront: Storefront,
    live: live::Live,
}

impl Site {
    pub fn new(shop: Arc<Shop>, credentials: Credentials) -> Self {
        Self {
            storefront: Storefront::new(&shop),
            shop,
            credentials,
            servers: Vec::new(),
            advertised: None,
            lab: None,
            rushes: None,
            live: live::Live::default(),
        }
    }

    fn of(request: &HttpRequest) -> &Self {
        request
            .app_data::<web::Data<Self>>()
            .expect("the app has its site")
    }
}

/// The server stops on SIGTERM, once it has answered the requests in flight.
pub fn server(site: Site, listener: TcpListener) -> io::Result<Server> {
    let site = web::Data::new(site);
    let workers = std::thread::available_parallelism()?.get();
    let app = move || {
        App::new()
            .app_data(site.clone())
            .wrap(from_fn(middleware::every_request))
            .configure(api::routes)
            .configure(operation::routes)
            .configure(assets::routes)
            // It takes every path that is left, so it comes last.
            .service(
                web::scope("")
                    .wrap(from_fn(page::page_middleware))
                    .configure(pages::routes)
                    .configure(admin::routes)
                    .configure(|config| lab::routes(config, site.lab.as_ref())),
            )
            .default_service(web::to(async || {
                Err::<String, _>(Problem::NotFound(Missing::Route))
            }))
    };
    let server = HttpServer::new(app)
        .workers(workers)
        .max_connections(MAX_CONNECTIONS / workers)
        .client_request_timeout(HEADERS_TIMEOUT)
        .h1_write_buffer_size(WRITE_BUFFER)
        .tcp_nodelay(true)
        .shutdown_timeout(10);
    Ok(server.listen(listener)?.run())
}

/// The `{id}` in the path, which names a `what`.
fn id<T: std::str::FromStr>(request: &HttpRequest, what: Missing) -> Result<T, Problem> {
    request.match_info()["id"]
        .parse()
        .map_err(|_| Problem::NotFound(what))
}

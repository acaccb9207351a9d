//! The shop over HTTP.

mod admin;
mod api;
mod assets;
mod caller;
mod input;
mod lab;
mod live;
mod operation;
mod page;
mod pages;
mod problem;
pub mod rush;
mod trace;

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use actix_web::{App, HttpRequest, HttpServer, dev::Server, middleware::from_fn, web};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

pub use caller::Credentials;

use crate::{
    domain::{Missing, Problem},
    lab::Lab,
    shop::{Shop, Storefront},
};

/// Past this many, a new connection waits in the kernel's queue.
const MAX_CONNECTIONS: usize = 16_000;
/// A client that opens thousands of connections at once is slow to use the first of them.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(30);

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
            .wrap(from_fn(trace::request))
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
        .tcp_nodelay(true)
        .shutdown_timeout(10);
    Ok(server.listen(listener)?.run())
}

/// Binds with room for a whole crowd to connect at once, and as many open files as are allowed.
pub fn listen(address: &str) -> io::Result<TcpListener> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    _ = setrlimit(Resource::RLIMIT_NOFILE, most_files.min(1 << 16), most_files);
    let listener = TcpListener::bind(address.trim())?;
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN)?;
    Ok(listener)
}

/// The `{id}` in the path, which names a `what`.
fn id<T: std::str::FromStr>(request: &HttpRequest, what: Missing) -> Result<T, Problem> {
    request.match_info()["id"]
        .parse()
        .map_err(|_| Problem::NotFound(what))
}

//! `seckill serve`: one shop server.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use anyhow::Context;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::{
    Exit,
    demo::{Advertised, own_url},
    services::{Services, ZooKeeperAddress},
};
use crate::{
    lab::Lab,
    ledger::Ledger,
    race::Target,
    shop::{Shop, Stores},
    web::{self, Credentials, Site, rush::Rushes},
    zookeeper::ZooKeeper,
};

#[derive(clap::Args)]
#[command(after_help = "SECKILL_TOKEN must hold the operator's token.")]
pub struct Args {
    #[arg(
        long,
        env = "SECKILL_LISTEN",
        default_value = "127.0.0.1:8080",
        value_name = "ADDR"
    )]
    listen: String,
    #[command(flatten)]
    services: Services,
    #[command(flatten)]
    zookeeper: ZooKeeperAddress,
    /// Allow the unsafe strategies and the lessons. Never for a real shop
    #[arg(long)]
    lab: bool,
    /// With --lab: a server of this shop, for the rush to send buyers to [default: this one]
    #[arg(
        long,
        env = "SECKILL_SERVERS",
        value_delimiter = ',',
        value_name = "URL"
    )]
    server: Vec<String>,
    /// With --lab: the address that the classroom shows, such as 192.168.1.20:8080
    #[arg(long, env = "SECKILL_ADVERTISE", value_name = "ADDR")]
    advertise: Option<Advertised>,
    /// What to log. `seckill=debug` adds a line for every request
    #[arg(
        long,
        env = "SECKILL_LOG",
        default_value = "seckill=info,error",
        value_name = "FILTER"
    )]
    log: Targets,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let token = std::env::var("SECKILL_TOKEN")
        .ok()
        .filter(|token| !token.trim().is_empty());
    let token = token.context(
        "set SECKILL_TOKEN to a long random secret, such as the output of `openssl rand -hex 32`",
    )?;

    let redis = args.services.redis().await?;
    let ledger = Ledger::open(args.services.database_url()?).await?;
    let credentials = Credentials::new(token.trim(), &ledger.cookie_secret().await?);
    let zookeeper = match args.zookeeper.get() {
        Some(address) => Some(ZooKeeper::connect(address).await?),
        None => None,
    };
    let shop = Arc::new(Shop::new(Stores { redis, ledger }, args.lab).with_zookeeper(zookeeper));

    let listener = web::listen(&args.listen).with_context(|| {
        format!(
            "cannot listen on {} (choose another address with --listen)",
            args.listen
        )
    })?;
    start_logging(args.log);
    tracing::info!(address = %listener.local_addr()?, lab = args.lab, "serving");

    let mut site = Site::new(shop.clone(), credentials);
    site.advertised = args.advertise.map(|it| it.url(None));
    if args.lab {
        let redis = shop.stores().redis.clone();
        site.lab = Some(Lab::new(redis, args.services.database_url()?));
    }
    site.servers = args.server;
    if site.servers.is_empty() {
        site.servers.push(own_url(listener.local_addr()?));
    }
    if args.lab {
        let crowd = Target::new(&site.servers, Some(&token)).context("--server")?;
        site.rushes = Some(Rushes::new(shop.clone(), crowd));
    }
    let server = web::server(site, listener)?;
    tokio::select! {
        stopped = server => stopped?,
        () = shop.sweep() => {}
    }
    Ok(Exit::AllIsWell)
}

/// Text for a person at a terminal, and one JSON object a line for anything else.
fn start_logging(filter: Targets) {
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let logs = tracing_subscriber::registry().with(filter);
    if io::stderr().is_terminal() {
        logs.with(format.map_event_format(web::InRequestSpan))
            .init();
    } else {
        let format = format.json().flatten_event(true);
        logs.with(format.map_event_format(web::InRequestSpan))
            .init();
    }
}

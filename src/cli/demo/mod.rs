//! `seckill demo`: a whole shop on one machine. Two servers stand behind one address.

mod address;
mod balancer;
mod samples;

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use console::style;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::signal::unix::{SignalKind, signal};

pub use self::address::{Advertised, own_url};
use super::Exit;
use crate::{
    stack::{Folder, Port, Postgres, Redis, Server, secret},
    web,
};

#[derive(clap::Args)]
#[command(
    after_help = "SECKILL_TOKEN sets the operator's token. Otherwise each run makes a new one."
)]
pub struct Args {
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    /// Where the sales and orders are kept between runs [default: in your user's data folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Let in everyone on your network, over plain HTTP. For a classroom
    #[arg(long)]
    share: bool,
    /// The address to show the class [default: this machine's on its network]
    #[arg(long, requires = "share", value_name = "ADDR")]
    advertise: Option<Advertised>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let cannot_listen = || {
        format!(
            "cannot listen on {} (choose another address with --listen)",
            args.listen
        )
    };
    let address = args.address().with_context(cannot_listen)?;
    ensure!(
        args.share || address.ip().is_loopback(),
        "{address} would open the demo to your network: add --share if you mean that"
    );
    let listener = web::listen(&address.to_string()).with_context(cannot_listen)?;
    let address = listener.local_addr()?;
    let advertised = match args.advertise {
        Some(chosen) => Some(chosen.url(Some(address.port()))),
        None if args.share => Some(address::on_the_network(address)?),
        None => None,
    };
    let token = std::env::var("SECKILL_TOKEN").unwrap_or_default();
    let token = match token.trim() {
        "" => secret(),
        token => token.into(),
    };
    let folder = Folder::kept(&args.data_dir.map_or_else(usual_data_dir, Ok)?)?;

    let demo = async {
        let data = folder.path().join("postgres");
        let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start_in(&data))?;
        let (servers, ()) = tokio::try_join!(
            start_servers(&redis, &postgres, &token, advertised.as_deref()),
            samples::create(&redis, &postgres),
        )?;
        welcome(&own_url(address), advertised.as_deref(), &token, &folder);
        tokio::select! {
            failed = balancer::serve(listener, servers.each_ref().map(|server| server.address())) => failed,
            failed = balancer::restart_stopped([&redis, &postgres, &servers[0], &servers[1]]) => failed,
        }
    };
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    tokio::select! {
        failed = demo => failed?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Ok(Exit::AllIsWell)
}

impl Args {
    fn address(&self) -> Result<SocketAddr> {
        let found = self.listen.trim().to_socket_addrs()?.min();
        let mut address = found.context("it has no IP address")?;
        if self.share && address.ip().is_loopback() {
            address.set_ip(Ipv4Addr::UNSPECIFIED.into());
        }
        Ok(address)
    }
}

fn usual_data_dir() -> Result<PathBuf> {
    // Under root, Postgres runs as `nobody`, who cannot enter root's home.
    if nix::unistd::geteuid().is_root() {
        return Ok("/var/lib/seckill".into());
    }
    Ok(dirs::data_dir()
        .context("no home folder: pass --data-dir")?
        .join("seckill"))
}

async fn start_servers(
    redis: &Redis,
    postgres: &Postgres,
    token: &str,
    advertised: Option<&str>,
) -> Result<[Server; 2]> {
    let binary = std::env::current_exe()?;
    let (first, second) = (Port::reserve()?, Port::reserve()?);
    let mut flags = vec!["--lab".to_owned()];
    flags.extend([&first, &second].map(|port| format!("--server={}", own_url(port.address()))));
    flags.extend(advertised.map(|url| format!("--advertise={url}")));
    let start = |port| {
        let flags = flags.clone();
        let adjust = move |serve: &mut Command| _ = serve.args(&flags);
        Server::start_on(port, &binary, redis.url(), postgres.url(), token, adjust)
    };
    Ok(tokio::try_join!(start(first), start(second))?.into())
}

fn welcome(url: &str, advertised: Option<&str>, token: &str, folder: &Folder) {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    println!("\n  The shop is open at   {}", style(url).bold().cyan());
    if let Some(class) = advertised {
        let join = style(format!("{class}/join")).bold().cyan();
        println!("  Your class joins at   {join}");
        println!("  The projector's page  {url}/lab/projector");
    }
    println!(
        "  Operator's sign-in    {url}/admin/sign-in?token={}",
        utf8_percent_encode(token, ESCAPED)
    );
    let note = format!(
        "Sales and orders are kept in {}. Ctrl-C closes the shop.",
        folder.path().display()
    );
    println!("\n  {}\n", style(note).dim());
}

//! The demo's one address: it sends each new connection to the next server, and keeps them running.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::Result;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    time::sleep,
};

use crate::stack::Service;

/// Runs for ever.
pub async fn serve(listener: std::net::TcpListener, mut servers: [SocketAddr; 2]) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    loop {
        match listener.accept().await {
            Ok((visitor, _)) => _ = tokio::spawn(forward(visitor, servers)),
            // Out of file descriptors, until somebody leaves.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
        servers.reverse();
    }
}

async fn forward(mut visitor: TcpStream, servers: [SocketAddr; 2]) -> io::Result<()> {
    // The first that answers.
    let mut server = TcpStream::connect(servers.as_slice()).await?;
    visitor.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut visitor, &mut server)
        .await
        .map(drop)
}

/// Restarts whatever stops, so that a class can kill a process and watch. Ends if one cannot start.
pub async fn restart_stopped(services: [&Service; 4]) -> Result<()> {
    loop {
        sleep(Duration::from_secs(1)).await;
        for service in services.iter().filter(|service| service.pid().is_none()) {
            eprintln!("  Restarting {service:?}, which has stopped.");
            service.restart().await?;
        }
    }
}

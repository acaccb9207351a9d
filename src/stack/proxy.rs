//! A TCP proxy that misbehaves on request, as a network does.

use std::{io, net::SocketAddr};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// Passes traffic to one address until told otherwise. It runs on the runtime that started it.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    orders: watch::Sender<Orders>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Orders {
    requests: Flow,
    replies: Flow,
    refusing: bool,
    /// A connection ends when this changes.
    cuts: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Flow {
    #[default]
    Pass,
    Hold,
    Drop,
}

impl Proxy {
    pub async fn start(upstream: SocketAddr) -> Result<Self> {
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(4096)?;
        let address = listener.local_addr()?;
        let (orders, watching) = watch::channel(Orders::default());
        let task = tokio::spawn(accept(listener, upstream, watching));
        Ok(Self {
            address,
            orders,
            _task: AbortOnDropHandle::new(task),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Requests still arrive, but their replies are lost. A connection that has lost one is cut
    /// by [`resume`](Self::resume), since TCP never carries on after a gap.
    pub fn drop_replies(&self) {
        self.orders
            .send_modify(|orders| orders.replies = Flow::Drop);
    }

    /// Requests still arrive, but their replies wait for [`resume`](Self::resume).
    pub fn hold_replies(&self) {
        self.orders
            .send_modify(|orders| orders.replies = Flow::Hold);
    }

    /// Traffic in both directions waits for [`resume`](Self::resume).
    pub fn hold(&self) {
        self.orders
            .send_modify(|orders| (orders.requests, orders.replies) = (Flow::Hold, Flow::Hold));
    }

    /// Closes the open connections, losing what they held. New ones are still accepted.
    pub fn cut(&self) {
        self.orders.send_modify(|orders| orders.cuts += 1);
    }

    /// Closes the open connections, and each new one until [`resume`](Self::resume).
    pub fn refuse(&self) {
        self.orders
            .send_modify(|orders| (orders.refusing, orders.cuts) = (true, orders.cuts + 1));
    }

    /// Behaves well again.
    pub fn resume(&self) {
        self.orders.send_modify(|orders| {
            *orders = Orders {
                cuts: orders.cuts,
                ..Orders::default()
            }
        });
    }
}

async fn accept(listener: TcpListener, upstream: SocketAddr, orders: watch::Receiver<Orders>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let now = *orders.borrow();
        if !now.refusing {
            connections.spawn(relay(client, upstream, orders.clone(), now.cuts));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: SocketAddr,
    mut orders: watch::Receiver<Orders>,
    cuts: u64,
) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let requests = pump(from_client, to_server, orders.clone(), |orders| {
        orders.requests
    });
    let replies = pump(from_server, to_client, orders.clone(), |orders| {
        orders.replies
    });
    tokio::select! {
        // First, so that nothing held slips through when a cut and a resume come together.
        biased;
        _ = orders.wait_for(|orders| orders.cuts != cuts) => Ok(()),
        ended = async { tokio::try_join!(requests, replies) } => ended.map(drop),
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut orders: watch::Receiver<Orders>,
    flow: fn(&Orders) -> Flow,
) -> io::Result<()> {
    let mut buffer = vec![0; 8192];
    loop {
        let length = from.read(&mut buffer).await?;
        let now = orders
            .wait_for(|orders| flow(orders) != Flow::Hold)
            .await
            .map(|orders| flow(&orders));
        if length == 0 {
            return to.shutdown().await;
        }
        if now.map_err(io::Error::other)? == Flow::Drop {
            let _ = orders.wait_for(|orders| flow(orders) != Flow::Drop).await;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        to.write_all(&buffer[..length]).await?;
    }
}

//! A TCP proxy that misbehaves on request, as a network does.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::Result;
use tokio::{
    io::AsyncWriteExt,
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::delay::DelayedReader;

/// Passes traffic to one address until told otherwise. It runs on the runtime that started it.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    settings: watch::Sender<Settings>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Settings {
    requests: Flow,
    replies: Flow,
    refusing: bool,
    delay: Duration,
    /// A connection ends when this changes.
    cuts: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Flow {
    #[default]
    Pass,
    Pause,
    Drop,
}

impl Proxy {
    pub async fn start(upstream: SocketAddr) -> Result<Self> {
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(4096)?;
        let address = listener.local_addr()?;
        let (settings, watching) = watch::channel(Settings::default());
        let task = tokio::spawn(accept(listener, upstream, watching));
        Ok(Self {
            address,
            settings,
            _task: AbortOnDropHandle::new(task),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Requests still arrive, but their replies are lost. A connection that has lost one is cut
    /// by [`resume`](Self::resume), since TCP never carries on after a gap.
    pub fn drop_replies(&self) {
        self.settings
            .send_modify(|settings| settings.replies = Flow::Drop);
    }

    /// Requests still arrive, but their replies wait for [`resume`](Self::resume).
    pub fn pause_replies(&self) {
        self.settings
            .send_modify(|settings| settings.replies = Flow::Pause);
    }

    /// Traffic in both directions waits for [`resume`](Self::resume).
    pub fn pause(&self) {
        self.settings.send_modify(|settings| {
            (settings.requests, settings.replies) = (Flow::Pause, Flow::Pause)
        });
    }

    /// Closes the open connections, losing what was on its way. New ones are still accepted.
    pub fn cut(&self) {
        self.settings.send_modify(|settings| settings.cuts += 1);
    }

    /// Closes the open connections, and each new one until [`resume`](Self::resume).
    pub fn refuse(&self) {
        self.settings
            .send_modify(|settings| (settings.refusing, settings.cuts) = (true, settings.cuts + 1));
    }

    /// Makes the link long: everything arrives `one_way` later, in each direction, until this is
    /// called with zero.
    pub fn delay(&self, one_way: Duration) {
        self.settings
            .send_modify(|settings| settings.delay = one_way);
    }

    /// Behaves well again. A [`delay`](Self::delay) stays, since distance is not a fault.
    pub fn resume(&self) {
        self.settings.send_modify(|settings| {
            *settings = Settings {
                cuts: settings.cuts,
                delay: settings.delay,
                ..Settings::default()
            }
        });
    }
}

async fn accept(listener: TcpListener, upstream: SocketAddr, settings: watch::Receiver<Settings>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let now = *settings.borrow();
        if !now.refusing {
            connections.spawn(relay(client, upstream, settings.clone(), now.cuts));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: SocketAddr,
    mut settings: watch::Receiver<Settings>,
    cuts: u64,
) -> io::Result<()> {
    // On a real link, TCP's handshake takes one round trip.
    let handshake = settings.borrow().delay * 2;
    if !handshake.is_zero() {
        sleep(handshake).await;
    }
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let requests = pump(from_client, to_server, settings.clone(), |settings| {
        settings.requests
    });
    let replies = pump(from_server, to_client, settings.clone(), |settings| {
        settings.replies
    });
    tokio::select! {
        // First, so that nothing paused slips through when a cut and a resume come together.
        biased;
        _ = settings.wait_for(|settings| settings.cuts != cuts) => Ok(()),
        ended = async { tokio::try_join!(requests, replies) } => ended.map(drop),
    }
}

async fn pump(
    from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut settings: watch::Receiver<Settings>,
    flow: fn(&Settings) -> Flow,
) -> io::Result<()> {
    let mut from = DelayedReader::new(from);
    loop {
        let bytes = from.read(|| settings.borrow().delay).await?;
        let now = settings
            .wait_for(|settings| flow(settings) != Flow::Pause)
            .await
            .map(|settings| flow(&settings));
        if bytes.is_empty() {
            return to.shutdown().await;
        }
        if now.map_err(io::Error::other)? == Flow::Drop {
            let _ = settings
                .wait_for(|settings| flow(settings) != Flow::Drop)
                .await;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        to.write_all(bytes).await?;
    }
}

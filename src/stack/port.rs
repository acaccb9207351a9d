//! Loopback ports that stay ours while a service starts, dies and starts again.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket},
    ops::Range,
};

use anyhow::{Context, Result};

/// Below the ports that Linux and macOS hand to outgoing connections, which could otherwise take
/// the port of a service that is down.
const RANGE: Range<u16> = 20_000..32_000;

/// A TCP port that no other stack, in any process, will choose until this is dropped.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// Binding the same number for UDP reserves it, and leaves TCP free for the service.
    _reservation: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        (0..1000)
            .find_map(|_| {
                let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(RANGE)));
                let _reservation = UdpSocket::bind(address).ok()?;
                TcpStream::connect(address).is_err().then_some(Self {
                    address,
                    _reservation,
                })
            })
            .with_context(|| format!("no free port on 127.0.0.1 in {RANGE:?}"))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.port().fmt(f)
    }
}

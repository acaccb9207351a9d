//! The listening socket, and the limits that each connection inherits from it.

use std::{io, net::TcpListener};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use socket2::SockRef;

const MAX_OPEN_FILES: u64 = 1 << 16;
/// The kernel lowers this to its own setting: `net.core.somaxconn` on Linux, `kern.ipc.somaxconn`
/// on macOS. The constant `SOMAXCONN` would not do, because on macOS it is 128 whatever the setting.
const BACKLOG: i32 = 65_535;

/// Binds with room for a whole crowd to connect at once, and as many open files as are allowed.
pub fn listen(address: &str) -> io::Result<TcpListener> {
    let (_, allowed) = getrlimit(Resource::RLIMIT_NOFILE)?;
    _ = setrlimit(
        Resource::RLIMIT_NOFILE,
        allowed.min(MAX_OPEN_FILES),
        allowed,
    );
    let listener = TcpListener::bind(address.trim())?;
    let socket = SockRef::from(&listener);
    limit_slow_readers(&socket)?;
    socket.listen(BACKLOG)?;
    Ok(listener)
}

/// Left alone, the kernel keeps megabytes for a client that does not read, and keeps them for ever.
#[cfg(target_os = "linux")]
fn limit_slow_readers(socket: &SockRef) -> io::Result<()> {
    /// Bytes that are already on their way do not count, so a distant client is not slowed down.
    const MAX_UNSENT: u32 = 2 * 1024;
    /// A client that accepts no byte for this long is dropped.
    const SEND_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

    socket.set_tcp_notsent_lowat(MAX_UNSENT)?;
    socket.set_tcp_user_timeout(Some(SEND_TIMEOUT))
}

/// Without Linux's two options, only the size of the whole send buffer can be limited.
#[cfg(not(target_os = "linux"))]
fn limit_slow_readers(socket: &SockRef) -> io::Result<()> {
    socket.set_send_buffer_size(32 * 1024)
}

//! Reading from a socket as if its other end were far away.

use std::{collections::VecDeque, io, time::Duration};

use futures_util::future::OptionFuture;
use tokio::{
    io::AsyncReadExt,
    net::tcp::ReadHalf,
    time::{Instant, sleep_until},
};

const CHUNK_BYTES: usize = 8192;
/// Like TCP's window, this makes a sender wait when too much is on its way.
const MAX_CHUNKS: usize = 4096;

/// It goes on reading while earlier bytes wait, so a delay does not lower the throughput.
pub(super) struct DelayedReader<'a> {
    socket: ReadHalf<'a>,
    buffer: Vec<u8>,
    /// Each read's result, and when it arrives. The end of the stream waits here as data does.
    on_the_way: VecDeque<(Instant, io::Result<Vec<u8>>)>,
    has_ended: bool,
}

impl<'a> DelayedReader<'a> {
    pub fn new(socket: ReadHalf<'a>) -> Self {
        Self {
            socket,
            buffer: vec![0; CHUNK_BYTES],
            on_the_way: VecDeque::new(),
            has_ended: false,
        }
    }

    /// The next bytes to arrive, or none at the end of the stream. `delay` is asked as bytes are sent.
    pub async fn read(&mut self, delay: impl Fn() -> Duration) -> io::Result<&[u8]> {
        loop {
            let arrival = self.on_the_way.front().map(|(arrival, _)| *arrival);
            let has_room = !self.has_ended && self.on_the_way.len() < MAX_CHUNKS;
            let read = tokio::select! {
                biased;
                Some(()) = OptionFuture::from(arrival.map(sleep_until)) => break,
                read = self.socket.read(&mut self.buffer), if has_room => read,
            };
            let delay = delay();
            if delay.is_zero() && self.on_the_way.is_empty() {
                return Ok(&self.buffer[..read?]);
            }
            self.has_ended = !matches!(read, Ok(1..));
            let chunk = read.map(|length| self.buffer[..length].to_vec());
            self.on_the_way.push_back((Instant::now() + delay, chunk));
        }
        let (_, chunk) = self.on_the_way.pop_front().expect("one has just arrived");
        let chunk = chunk?;
        let bytes = &mut self.buffer[..chunk.len()];
        bytes.copy_from_slice(&chunk);
        Ok(bytes)
    }
}

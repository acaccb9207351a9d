//! Sets lock libraries to work in processes of their own. `./run` builds and starts this.

mod bench;
mod interop;
mod peer;
mod worker;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["interop", url, ref only @ ..] => interop::run(url, only),
        ["bench", url] => bench::run(url),
        ["worker", library, url] => worker::run(library, url),
        _ => bail!("usage: lock-peers bench REDIS_URL | interop REDIS_URL [LIBRARY...]"),
    }
}

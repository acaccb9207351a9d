//! The addresses by which people reach the shop.

use std::{
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use anyhow::{Context, Result};
use hyper::Uri;

/// A host, with or without a scheme and a port.
#[derive(Clone, Debug)]
pub struct Advertised(Uri);

impl FromStr for Advertised {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri = text
            .trim()
            .trim_end_matches('/')
            .to_lowercase()
            .parse::<Uri>()
            .ok();
        let is_host = |uri: &Uri| {
            let port = uri
                .port()
                .map(|port| format!(":{port}"))
                .unwrap_or_default();
            let plain = uri
                .host()
                .filter(|host| !host.is_empty())
                .map(|host| format!("{host}{port}"));
            plain.is_some_and(|plain| uri.authority().is_some_and(|all| *all == plain))
                && matches!(uri.scheme_str(), None | Some("http" | "https"))
                && matches!(uri.path(), "" | "/")
        };
        uri.filter(is_host)
            .map(Self)
            .ok_or("must look like 192.168.1.20, laptop.local:8080 or https://shop.example")
    }
}

impl Advertised {
    /// A bare host gets `usual_port`. A full URL stays as it is.
    pub fn url(&self, usual_port: Option<u16>) -> String {
        let port = self
            .0
            .port_u16()
            .or(usual_port.filter(|_| self.0.scheme().is_none()));
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let host = self.0.host().unwrap_or_default();
        format!("{}://{host}{port}", self.0.scheme_str().unwrap_or("http"))
    }
}

/// The URL at which this machine reaches its own listener.
pub fn own_url(mut listener: SocketAddr) -> String {
    if listener.ip().is_unspecified() {
        listener.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{listener}")
}

/// The URL at which other machines reach the listener.
pub fn on_the_network(mut listener: SocketAddr) -> Result<String> {
    if listener.ip().is_unspecified() {
        // A point-to-point interface is a VPN, which the room is not on.
        let ours = if_addrs::get_if_addrs()?.into_iter().find(|it| {
            it.is_oper_up()
                && it.ip().is_ipv4()
                && !(it.is_loopback() || it.is_link_local() || it.is_p2p())
        });
        listener.set_ip(
            ours.context("this machine is on no network: join one, or pass --advertise")?
                .ip(),
        );
    }
    Ok(format!("http://{listener}"))
}

#[cfg(test)]
mod tests {
    use super::Advertised;

    #[test]
    fn an_address_is_taken_as_a_teacher_would_type_it() {
        for (typed, url) in [
            ("192.168.1.20", "http://192.168.1.20:8080"),
            (" Laptop.local:9000/ ", "http://laptop.local:9000"),
            ("HTTPS://shop.example/", "https://shop.example"),
            ("[fd00::1]", "http://[fd00::1]:8080"),
        ] {
            assert_eq!(typed.parse::<Advertised>().unwrap().url(Some(8080)), url);
        }
        for typed in [
            "",
            "two words",
            "ftp://a",
            "http://a/lab",
            "a:99999",
            "me@a",
            ":80",
        ] {
            assert!(typed.parse::<Advertised>().is_err(), "{typed}");
        }
    }
}

//! One HTTP/1.1 connection to a shop, opened when it is needed.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode, Uri,
    body::Bytes,
    client::conn::http1::{self, SendRequest},
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderName, HeaderValue},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

/// A shop promises an answer within 10 seconds.
const WAIT_TIMEOUT: Duration = Duration::from_secs(12);
const MAX_REPLY: usize = 16 << 20;
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// Where a shop is: `http://` or `https://`, a host, and perhaps a path that leads to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShopUrl {
    tls: bool,
    host: String,
    port: u16,
    authority: HeaderValue,
    prefix: String,
}

impl FromStr for ShopUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(
            !text.contains('@'),
            "must not contain a password: the token goes in SECKILL_TOKEN"
        );
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let tls = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => bail!("must begin with http:// or https://"),
        };
        let example = "must look like http://127.0.0.1:8080";
        let uri: Uri = format!("http://{rest}").parse().ok().context(example)?;
        let authority = uri.authority().context(example)?;
        let well_formed = authority.port().is_some() || authority.as_str() == authority.host();
        ensure!(
            well_formed && !authority.host().is_empty() && uri.query().is_none(),
            example
        );
        Ok(Self {
            tls,
            host: authority.host().trim_matches(['[', ']']).to_owned(),
            port: authority.port_u16().unwrap_or(if tls { 443 } else { 80 }),
            authority: authority.as_str().parse()?,
            prefix: uri.path().trim_end_matches('/').to_owned(),
        })
    }
}

impl fmt::Display for ShopUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "https" } else { "http" };
        write!(
            f,
            "{scheme}://{}{}",
            self.authority.to_str().unwrap_or_default(),
            self.prefix
        )
    }
}

impl ShopUrl {
    pub(super) fn route(&self, path: &str) -> Result<Uri> {
        Ok(format!("{}{path}", self.prefix).parse()?)
    }
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl fmt::Display for Reply {
    /// The status and the start of the body, with nothing in it that a terminal would act on.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = serde_json::from_slice::<serde_json::Value>(&self.body).unwrap_or_default();
        let body = String::from_utf8_lossy(&self.body);
        let text = problem["detail"].as_str().unwrap_or(&body).chars();
        let text: String = text
            .map(|c| if c.is_control() { ' ' } else { c })
            .take(160)
            .collect();
        match text.trim() {
            "" => write!(f, "{}", self.status),
            text => write!(f, "{} ({text})", self.status),
        }
    }
}

pub(super) struct Client {
    pub url: ShopUrl,
    authorization: Option<HeaderValue>,
    open: Option<Open>,
}

struct Open {
    sender: SendRequest<Full<Bytes>>,
    _task: AbortOnDropHandle<hyper::Result<()>>,
}

impl Client {
    pub fn new(url: ShopUrl, authorization: Option<HeaderValue>) -> Self {
        Self {
            url,
            authorization,
            open: None,
        }
    }

    pub async fn connect(&mut self) -> Result<()> {
        self.open = Some(in_time(self.take_or_open()).await?);
        Ok(())
    }

    /// After an error, the request may or may not have been carried out.
    pub async fn send(
        &mut self,
        method: Method,
        route: Uri,
        key: Option<HeaderValue>,
        body: Bytes,
    ) -> Result<Reply> {
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) = (method, route);
        let headers = request.headers_mut();
        headers.insert(HOST, self.url.authority.clone());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.authorization
            .clone()
            .map(|value| headers.insert(AUTHORIZATION, value));
        key.map(|key| headers.insert(IDEMPOTENCY_KEY, key));

        let exchange = async {
            // Taken out, so that a failed or abandoned exchange closes the connection.
            let mut open = self.take_or_open().await?;
            let (head, body) = open.sender.send_request(request).await?.into_parts();
            let body = Limited::new(body, MAX_REPLY).collect().await;
            let body = body.map_err(|error| anyhow!(error))?.to_bytes();
            self.open = Some(open);
            Ok(Reply {
                status: head.status,
                body,
            })
        };
        in_time(exchange).await
    }

    async fn take_or_open(&mut self) -> Result<Open> {
        if let Some(mut open) = self.open.take()
            && open.sender.ready().await.is_ok()
        {
            return Ok(open);
        }
        Box::pin(open(&self.url)).await
    }
}

async fn in_time<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = timeout(WAIT_TIMEOUT, step).await;
    ended.unwrap_or_else(|_| bail!("no answer in {} s", WAIT_TIMEOUT.as_secs()))
}

static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = rustls::ClientConfig::builder().with_root_certificates(roots);
    Arc::new(config.with_no_client_auth()).into()
});

async fn open(url: &ShopUrl) -> Result<Open> {
    let stream = TcpStream::connect((url.host.as_str(), url.port)).await?;
    stream.set_nodelay(true)?;
    match url.tls {
        true => handshake(TLS.connect(url.host.clone().try_into()?, stream).await?).await,
        false => handshake(stream).await,
    }
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Open> {
    let mut builder = http1::Builder::new();
    // A learner's shop may look up `Idempotency-Key` as it is spelled.
    builder.title_case_headers(true).writev(false);
    let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    Ok(Open {
        sender,
        _task: AbortOnDropHandle::new(tokio::spawn(connection)),
    })
}

#[cfg(test)]
mod tests {
    use super::ShopUrl;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, meant) in [
            (" localhost:8080/ ", "http://localhost:8080"),
            ("HTTPS://shop.example/v1/", "https://shop.example/v1"),
            ("http://[::1]:8080", "http://[::1]:8080"),
        ] {
            assert_eq!(typed.parse::<ShopUrl>().unwrap().to_string(), meant);
        }
        for typed in [
            "",
            "ftp://host",
            "http://",
            "http://a b",
            "host:99999",
            "me:secret@host",
            "host/?x",
            ":80",
        ] {
            assert!(typed.parse::<ShopUrl>().is_err(), "{typed}");
        }
    }
}

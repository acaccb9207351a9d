//! Gives each request an id, and puts that id on every line that is logged while it is served.

use std::{fmt, rc::Rc};

use actix_web::{
    HttpResponse,
    dev::ServiceRequest,
    http::{
        Method, Uri,
        header::{HeaderName, HeaderValue},
    },
};
use tokio::time::Instant;
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};
use uuid::Uuid;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

tokio::task_local! {
    /// The request whose handler is running.
    static CURRENT: Rc<RequestLog>;
}

/// What the log says of a request.
pub struct RequestLog {
    id: HeaderValue,
    method: Method,
    /// Only its path is ever logged, because a sign-in link has the token in its query.
    uri: Uri,
}

impl RequestLog {
    pub fn new(request: &ServiceRequest) -> Rc<Self> {
        // A proxy's id is kept, so that its log and ours can be read together.
        let given = request
            .headers()
            .get(REQUEST_ID)
            .filter(|id| (1..=64).contains(&id.len()));
        Rc::new(Self {
            id: given.cloned().unwrap_or_else(new_id),
            method: request.method().clone(),
            uri: request.uri().clone(),
        })
    }

    /// Whatever `handler` logs gets this request's span. See [`InRequestSpan`].
    pub fn in_span<F: Future>(self: &Rc<Self>, handler: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self.clone(), handler)
    }

    /// Logs the response, and gives it the request's id.
    pub fn answered(&self, response: &mut HttpResponse, started: Instant) {
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = self.id.to_str().unwrap_or_default(),
                    method = %self.method,
                    path = self.uri.path(),
                    status = response.status().as_u16(),
                    ms = started.elapsed().as_millis() as u64,
                    cause = response.error().map(tracing::field::display),
                    "answered"
                )
            };
        }
        // A line for each of a crowd's requests would cost more than serving them.
        if response.status().is_server_error() {
            log!(warn)
        } else {
            log!(debug)
        }
        response.headers_mut().insert(REQUEST_ID, self.id.clone());
    }
}

/// Wraps a log format, and opens the current request's span around each line that it writes.
///
/// A span formats its fields when it is opened, and nearly all requests log nothing. So the span
/// is opened here, and not at the start of every request.
pub struct InRequestSpan<F>(pub F);

impl<S, N, F> FormatEvent<S, N> for InRequestSpan<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<S, N>, out: Writer, event: &Event) -> fmt::Result {
        let _span = CURRENT.try_with(|request| {
            // It has the highest level, so that a filter for errors alone keeps it.
            tracing::error_span!(
                "request",
                request_id = request.id.to_str().unwrap_or_default(),
                method = %request.method,
                path = request.uri.path(),
            )
            .entered()
        });
        self.0.format_event(context, out, event)
    }
}

fn new_id() -> HeaderValue {
    let mut buffer = Uuid::encode_buffer();
    HeaderValue::from_str(Uuid::new_v4().simple().encode_lower(&mut buffer))
        .expect("hex digits suit a header")
}

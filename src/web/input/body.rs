//! Reads a request's body, within limits on its size and its time.

use std::{
    cell::RefCell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    body::{BodySize, BoxBody, MessageBody},
    dev::{Payload, ServiceRequest},
    http::header::TRANSFER_ENCODING,
    web::{self, Bytes},
};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use crate::domain::BadRequest;

const MAX_BODY: usize = 16 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

/// The whole body, which must have the `expected` content type.
pub async fn read(
    request: &HttpRequest,
    body: web::Payload,
    expected: &'static str,
) -> Result<Bytes, BadRequest> {
    if !request.content_type().eq_ignore_ascii_case(expected) {
        return Err(BadRequest::ContentType { expected });
    }
    timeout(BODY_TIMEOUT, body.to_bytes_limited(MAX_BODY))
        .await
        .map_err(|_| BadRequest::BodyTooSlow)?
        .map_err(|_| BadRequest::BodyTooLong { max: MAX_BODY })?
        .map_err(|_| BadRequest::BodyBroken)
}

/// Keeps a chunked request body alive until its response has been sent.
///
/// If a response ends before the request's body has arrived, actix closes the connection. But if
/// that body is chunked and has been dropped, actix waits for the rest of it, with no time limit.
pub struct ChunkedBody(Rc<RefCell<Payload>>);

impl ChunkedBody {
    /// `None` if the body is not chunked. The handler can still read it.
    pub fn of(request: &mut ServiceRequest) -> Option<Self> {
        request.headers().get(TRANSFER_ENCODING)?;
        let body = Self(Rc::new(RefCell::new(request.take_payload())));
        let shared = body.0.clone();
        let chunks = stream::poll_fn(move |context| shared.borrow_mut().poll_next_unpin(context));
        let payload = chunks.boxed_local();
        request.set_payload(Payload::Stream { payload });
        Some(body)
    }

    pub fn keep_until_sent(self, response: HttpResponse) -> HttpResponse {
        response.map_body(|_, body| BoxBody::new(WithRequestBody { body, _kept: self }))
    }
}

/// A response's body that owns the request's.
struct WithRequestBody {
    body: BoxBody,
    _kept: ChunkedBody,
}

impl MessageBody for WithRequestBody {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}

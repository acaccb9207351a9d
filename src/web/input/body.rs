//! Reads a request's body, within limits on its size and its time.

use std::time::Duration;

use actix_web::{
    HttpMessage, HttpRequest,
    web::{self, Bytes},
};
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

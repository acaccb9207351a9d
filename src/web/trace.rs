//! Gives each request an id, and logs it under that id.

use std::time::Instant;

use actix_web::{
    Error,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header::{HeaderName, HeaderValue},
    middleware::Next,
};
use uuid::Uuid;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub async fn request(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    // A proxy's id is kept, so that its log and ours can be read together.
    let given = request
        .headers()
        .get(REQUEST_ID)
        .filter(|id| (1..=64).contains(&id.len()));
    let id = given.cloned().unwrap_or_else(new_id);
    let started = Instant::now();
    let mut response = next.call(request).await?;

    // The query is left out, because a sign-in link has the token there.
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                request_id = id.to_str().unwrap_or_default(),
                method = %response.request().method(),
                path = response.request().path(),
                status = response.status().as_u16(),
                ms = started.elapsed().as_millis() as u64,
                cause = response.response().error().map(tracing::field::display),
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

    response.headers_mut().insert(REQUEST_ID, id);
    Ok(response)
}

fn new_id() -> HeaderValue {
    let mut buffer = Uuid::encode_buffer();
    HeaderValue::from_str(Uuid::new_v4().simple().encode_lower(&mut buffer))
        .expect("hex digits suit a header")
}

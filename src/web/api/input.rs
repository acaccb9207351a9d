//! Parses the parts of a request, with errors that name the field at fault.

use std::time::Duration;

use actix_web::{HttpMessage, HttpRequest, http::StatusCode, web};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::{
    domain::{Invalid, Key, Problem},
    web::problem::malformed,
};

const MAX_BODY: usize = 16 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn json<T: DeserializeOwned>(
    request: &HttpRequest,
    body: web::Payload,
) -> actix_web::Result<T> {
    if !request
        .content_type()
        .eq_ignore_ascii_case("application/json")
    {
        return Err(malformed(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the body with `Content-Type: application/json`.",
        ));
    }
    let bytes = timeout(BODY_TIMEOUT, body.to_bytes_limited(MAX_BODY))
        .await
        .map_err(|_| malformed(StatusCode::BAD_REQUEST, "The body did not arrive in time."))?
        .map_err(|_| {
            malformed(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body is longer than {MAX_BODY} bytes."),
            )
        })?
        .map_err(|error| malformed(StatusCode::BAD_REQUEST, error.to_string()))?;
    // Windows tools begin a text file with a byte order mark.
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);

    // Serde would also fill a struct from an array, by position.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(malformed(
            StatusCode::BAD_REQUEST,
            "The body must be a JSON object.",
        ));
    }
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return malformed(
                StatusCode::BAD_REQUEST,
                format!("The body is not JSON: {error}"),
            );
        }
        // Tracking the field costs time, so only a bad request is parsed that way.
        let tracked = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(bytes),
        );
        Problem::InvalidRequest(
            tracked
                .err()
                .map_or(error.to_string(), |error| error.to_string()),
        )
        .into()
    })
}

pub fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Problem> {
    let query = web::Query::from_query(request.query_string());
    query
        .map(web::Query::into_inner)
        .map_err(|error| Problem::InvalidRequest(error.to_string()))
}

pub fn idempotency_key(request: &HttpRequest) -> Result<Option<Key>, Problem> {
    let parse = |bytes| {
        str::from_utf8(bytes)
            .map_err(|_| Invalid("must be UTF-8".into()))?
            .parse()
    };
    let key = request
        .headers()
        .get("idempotency-key")
        .map(|value| parse(value.as_bytes()));
    key.transpose()
        .map_err(|cause: Invalid| Problem::InvalidRequest(format!("Idempotency-Key: {cause}")))
}

//! What every request passes through: its span in the log, and its one deadline.

use std::time::Duration;

use actix_web::{
    Error, HttpResponse,
    body::BoxBody,
    dev::{ServiceRequest, ServiceResponse},
    error::InternalError,
    middleware::Next,
};
use tokio::time::{Instant, timeout_at};

use super::{
    input::ChunkedBody,
    page::{self, Visitor},
    trace::RequestLog,
};
use crate::domain::{Busy, Problem};

/// Counted from the end of the headers. The shop promises an answer within ten seconds, and the
/// last of them is left for the network.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(9);

pub async fn every_request(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let started = Instant::now();
    let log = RequestLog::new(&request);
    let visitor = Visitor::attach_to(&request);
    let chunked_body = ChunkedBody::of(&mut request);
    // A change that is cut short may already be on its way to Postgres.
    let too_slow = match request.method().is_safe() {
        true => Problem::Busy(Busy::RequestTooSlow),
        false => Problem::OutcomeUnknown,
    };

    let handler = log.in_span(next.call(request));
    let (request, mut response) = match timeout_at(started + REQUEST_TIMEOUT, handler).await {
        Ok(answer) => {
            let (request, response) = answer?.into_parts();
            (Some(request), response)
        }
        Err(_elapsed) => {
            let response = HttpResponse::from_error(too_slow);
            match visitor {
                Some(visitor) => (None, page::finish(visitor, response)),
                None => (None, response),
            }
        }
    };

    log.answered(&mut response, started);
    if let Some(body) = chunked_body {
        response = body.keep_until_sent(response);
    }
    match request {
        Some(request) => Ok(ServiceResponse::new(request, response)),
        // The request was dropped with its handler, and actix takes a lone response only as an error.
        None => Err(InternalError::from_response("too slow", response).into()),
    }
}

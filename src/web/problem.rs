//! The one place where a problem gets its HTTP status and its `application/problem+json` body.

use actix_web::{
    HttpResponse, ResponseError,
    http::{StatusCode, header},
};
use serde::Serialize;

use crate::domain::{BadRequest, Problem};

/// An error, in the form of RFC 9457.
#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    status: u16,
    title: &'static str,
    /// A stable name for programs to match on, such as `sold_out`.
    code: &'static str,
    /// The cause, for people.
    detail: String,
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::InvalidRequest(reason) => match reason {
                BadRequest::ContentType { .. } => StatusCode::UNSUPPORTED_MEDIA_TYPE,
                BadRequest::BodyTooLong { .. } => StatusCode::PAYLOAD_TOO_LARGE,
                BadRequest::BodyTooSlow
                | BadRequest::BodyBroken
                | BadRequest::NotAnObject
                | BadRequest::NotJson { .. } => StatusCode::BAD_REQUEST,
                BadRequest::Field { .. } | BadRequest::NoTaps | BadRequest::AddressTooLong => {
                    StatusCode::UNPROCESSABLE_ENTITY
                }
            },
            Self::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::SaleExists
            | Self::StockBelowSold
            | Self::NotStarted
            | Self::Ended
            | Self::LimitReached
            | Self::SoldOut
            | Self::NotEnoughStock
            | Self::OrderClosed(_) => StatusCode::CONFLICT,
            Self::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Self::Busy(_) | Self::OutcomeUnknown => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let status = self.status_code();
        let mut response = HttpResponse::build(status);
        response.insert_header((
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("application/problem+json"),
        ));
        match status {
            StatusCode::UNAUTHORIZED => {
                response.insert_header((header::WWW_AUTHENTICATE, "Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                response.insert_header((header::RETRY_AFTER, "1"))
            }
            _ => &mut response,
        };
        response.json(ProblemBody {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default(),
            code: self.code(),
            detail: self.to_string(),
        })
    }
}

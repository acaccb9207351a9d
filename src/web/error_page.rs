//! An error as a page that a person can read.

use actix_web::{Error, http::StatusCode};
use askama::Template;

use super::{
    caller::OPERATOR_ONLY,
    page::{SignIn, Visitor, render},
    pages::words,
};
use crate::domain::Problem;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    visitor: &'a Visitor,
    status: StatusCode,
    cause: String,
    /// The fields of the form that failed, if sending it again may help. The Buy form's key is
    /// among them, so that the next try cannot make a second order.
    retry: Option<&'a Vec<(String, String)>>,
}

pub fn of(error: &Error, status: StatusCode, visitor: Visitor) -> String {
    let problem = error.as_error::<Problem>();
    if let Some(&(Problem::Unauthorized | OPERATOR_ONLY)) = problem {
        return render(&SignIn {
            next: visitor.method.is_safe().then(|| visitor.uri.path().into()),
            refused: false,
            visitor,
        });
    }
    let is_transient = matches!(
        problem,
        Some(Problem::Busy(_) | Problem::OutcomeUnknown | Problem::RateLimited)
    );
    render(&ErrorPage {
        visitor: &visitor,
        status,
        cause: problem.map_or_else(|| error.to_string(), words::problem),
        retry: visitor.form.get().filter(|_| is_transient),
    })
}

//! The operator's sign-in, by a link or a form.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web::Data};
use serde::Deserialize;

use crate::web::{
    Site,
    input::{Form, Query},
    page::{SignIn, Visitor, html, html_with, redirect, set_cookie},
};

#[derive(Deserialize)]
pub struct SignInFields {
    token: Option<String>,
    /// The page to go on to.
    next: Option<String>,
}

pub async fn by_link(
    request: HttpRequest,
    visitor: Visitor,
    Query(fields): Query<SignInFields>,
) -> HttpResponse {
    sign_in(&request, visitor, fields)
}

pub async fn by_form(
    request: HttpRequest,
    visitor: Visitor,
    Form(fields): Form<SignInFields>,
) -> HttpResponse {
    sign_in(&request, visitor, fields)
}

fn sign_in(request: &HttpRequest, visitor: Visitor, fields: SignInFields) -> HttpResponse {
    let credentials = &Site::of(request).credentials;
    let next = fields.next.filter(|path| is_our_page(path));
    let Some(token) = fields.token else {
        return html(&SignIn {
            visitor,
            refused: false,
            next,
        });
    };
    if !credentials.is_token(&token) {
        return html_with(
            StatusCode::FORBIDDEN,
            &SignIn {
                visitor,
                refused: true,
                next,
            },
        );
    }
    // The redirect also takes the token out of the address bar, which may be on a projector.
    let mut response = redirect(next.as_deref().unwrap_or("/admin"));
    set_cookie(request, &mut response, credentials.operator_cookie());
    response
}

fn is_our_page(path: &str) -> bool {
    let plain = path
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_".contains(c));
    plain && path.starts_with('/') && !path.starts_with("//")
}

pub async fn sign_out(site: Data<Site>, request: HttpRequest) -> HttpResponse {
    let (mut response, mut cookie) = (redirect("/"), site.credentials.operator_cookie());
    cookie.make_removal();
    set_cookie(&request, &mut response, cookie);
    response
}

//! What every page has: a visitor, protection from other sites, and errors that a person can read.

use std::future::{Ready, ready};

use actix_web::{
    Error, FromRequest, HttpMessage, HttpRequest, HttpResponse,
    body::BoxBody,
    cookie::Cookie,
    dev::{Payload, ServiceRequest, ServiceResponse},
    http::{
        StatusCode, Uri,
        header::{self, HeaderName, HeaderValue},
    },
    middleware::Next,
};
use askama::Template;

use super::{
    Site,
    caller::{OPERATOR_ONLY, check_origin},
};
use crate::domain::{Buyer, Forbidden, Missing, Problem};

const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");
/// The policy allows no inline script or `style` attribute, and nothing from another address.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Who is looking at a page. A template that extends `base.html` has one, named `visitor`.
#[derive(Clone)]
pub struct Visitor {
    pub guest: Buyer,
    /// Whether the request came without a guest's cookie.
    pub is_new: bool,
    pub has_lab: bool,
    uri: Uri,
}

impl Visitor {
    /// Whether the page is at `path` or below it.
    pub fn is_in(&self, path: &str) -> bool {
        let rest = self.uri.path().strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Counts a change against the guest's quota. Whoever keeps no cookie would get a new quota
    /// with every request, and could never find their order again.
    pub fn admit(&self, site: &Site) -> Result<(), Problem> {
        if self.is_new {
            return Err(Problem::Forbidden(Forbidden::NoCookie));
        }
        site.credentials.admit(&self.guest)
    }
}

impl FromRequest for Visitor {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let visitor = request.extensions().get().cloned();
        ready(Ok(
            visitor.expect("pages are served inside `page_middleware`")
        ))
    }
}

pub fn html(page: &impl Template) -> HttpResponse {
    html_with(StatusCode::OK, page)
}

pub fn html_with(status: StatusCode, page: &impl Template) -> HttpResponse {
    HttpResponse::build(status)
        .content_type(HTML)
        .body(render(page))
}

pub fn render(template: &impl Template) -> String {
    template.render().expect("a String takes any text")
}

/// The answer to a form, so that reloading the next page does not send it again.
pub fn see(path: &str) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, path))
        .finish()
}

pub fn set_cookie(request: &HttpRequest, response: &mut HttpResponse, mut cookie: Cookie) {
    cookie.set_secure(request.connection_info().scheme() == "https");
    response
        .add_cookie(&cookie)
        .expect("our cookies suit a header");
}

/// Whether a script is asking, which it shows by sending or accepting JSON.
pub fn wants_json(request: &HttpRequest) -> bool {
    let mut values = [header::ACCEPT, header::CONTENT_TYPE]
        .into_iter()
        .filter_map(|name| request.headers().get(name));
    values.any(|value| value.to_str().is_ok_and(|text| text.contains("json")))
}

/// The middleware around every page.
pub async fn page_middleware(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    if request.path().starts_with("/api/") {
        return next.call(request).await;
    }
    let site = Site::of(request.request());
    let known = site.credentials.guest(request.request());
    let visitor = Visitor {
        is_new: known.is_none(),
        guest: known.unwrap_or_else(Buyer::new_guest),
        has_lab: site.shop.has_lab(),
        uri: request.uri().clone(),
    };
    request.extensions_mut().insert(visitor.clone());

    let (request, mut response) = match check_origin(request.request()) {
        Ok(()) => {
            let (request, mut response) = next.call(request).await?.into_parts();
            // Not after a refusal: another site's form comes without the cookie, and would replace it.
            if visitor.is_new {
                let cookie = Site::of(&request).credentials.guest_cookie(&visitor.guest);
                set_cookie(&request, &mut response, cookie);
            }
            (request, response)
        }
        Err(problem) => request.error_response(problem).into_parts(),
    };
    if let Some(error) = response.error().filter(|_| !wants_json(&request)) {
        let page = explain(&request, visitor, response.status(), error);
        response.headers_mut().insert(header::CONTENT_TYPE, HTML);
        response = response.set_body(BoxBody::new(page));
    }
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    Ok(ServiceResponse::new(request, response))
}

#[derive(Template)]
#[template(path = "sign_in.html")]
pub struct SignIn {
    pub visitor: Visitor,
    pub refused: bool,
    /// The page that asked for the sign-in.
    pub next: Option<String>,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    visitor: Visitor,
    status: StatusCode,
    cause: String,
}

fn explain(request: &HttpRequest, visitor: Visitor, status: StatusCode, error: &Error) -> String {
    let cause = match error.as_error::<Problem>() {
        Some(problem) if [Problem::Unauthorized, OPERATOR_ONLY].contains(problem) => {
            let next = request.method().is_safe().then(|| request.path().into());
            return render(&SignIn {
                visitor,
                refused: false,
                next,
            });
        }
        Some(Problem::NotFound(Missing::Route)) => "There is no page at this address.".into(),
        Some(Problem::OutcomeUnknown) => {
            "The shop cannot tell whether that went through. Go back and look.".into()
        }
        _ => error.to_string(),
    };
    render(&ErrorPage {
        visitor,
        status,
        cause,
    })
}

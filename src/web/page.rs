//! What every page has: a visitor, protection from other sites, and errors that a person can read.

use std::{
    cell::OnceCell,
    future::{Ready, ready},
    rc::Rc,
};

use actix_web::{
    Error, FromRequest, HttpMessage, HttpRequest, HttpResponse,
    body::BoxBody,
    cookie::Cookie,
    dev::{Payload, ServiceRequest, ServiceResponse},
    http::{
        Method, StatusCode, Uri,
        header::{self, HeaderName, HeaderValue},
    },
    middleware::Next,
};
use askama::Template;

use super::{Site, caller::check_origin, error_page};
use crate::domain::{Buyer, Forbidden, Problem};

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
    pub has_zookeeper: bool,
    pub method: Method,
    pub uri: Uri,
    /// The fields of the form that was sent, once they have been read.
    pub form: Rc<OnceCell<Vec<(String, String)>>>,
    wants_json: bool,
}

impl Visitor {
    /// Works out who is asking, and keeps that with the request. The API has no visitors.
    pub fn attach_to(request: &ServiceRequest) -> Option<Self> {
        if request.path().starts_with("/api/") {
            return None;
        }
        let request = request.request();
        let site = Site::of(request);
        let known = site.credentials.guest(request);
        let visitor = Self {
            is_new: known.is_none(),
            guest: known.unwrap_or_else(Buyer::new_guest),
            has_lab: site.shop.has_lab(),
            has_zookeeper: site.shop.has_zookeeper(),
            method: request.method().clone(),
            uri: request.uri().clone(),
            form: Rc::default(),
            wants_json: wants_json(request),
        };
        request.extensions_mut().insert(visitor.clone());
        Some(visitor)
    }

    pub fn of(request: &HttpRequest) -> Self {
        let visitor = request.extensions().get().cloned();
        visitor.expect("every request for a page has a visitor")
    }

    /// Whether the page is at `path` or below it.
    pub fn is_in(&self, path: &str) -> bool {
        let rest = self.uri.path().strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Counts a change against the guest's quota. A client that keeps no cookie is refused,
    /// because it would get a new quota with every request, and could never find its order again.
    pub fn check_quota(&self, site: &Site) -> Result<(), Problem> {
        if self.is_new {
            return Err(Problem::Forbidden(Forbidden::NoCookie));
        }
        site.credentials.check_quota(&self.guest)
    }
}

impl FromRequest for Visitor {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self::of(request)))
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

/// Answers a form, so that reloading the next page does not send the form again.
pub fn redirect(path: &str) -> HttpResponse {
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
    let visitor = request.extensions().get::<Visitor>().cloned();
    let Some(visitor) = visitor else {
        return next.call(request).await;
    };
    let (request, response) = match check_origin(request.request()) {
        Ok(()) => {
            let (request, mut response) = next.call(request).await?.into_parts();
            // A refused request gets no cookie. Another site's form comes without the guest's
            // cookie, and a new one would replace it.
            if visitor.is_new {
                let cookie = Site::of(&request).credentials.guest_cookie(&visitor.guest);
                set_cookie(&request, &mut response, cookie);
            }
            (request, response)
        }
        Err(problem) => request.error_response(problem).into_parts(),
    };
    Ok(ServiceResponse::new(request, finish(visitor, response)))
}

/// Adds the headers that every page has, and turns an error into a page.
pub fn finish(visitor: Visitor, mut response: HttpResponse) -> HttpResponse {
    if let Some(error) = response.error().filter(|_| !visitor.wants_json) {
        let page = error_page::of(error, response.status(), visitor);
        response.headers_mut().insert(header::CONTENT_TYPE, HTML);
        response = response.set_body(BoxBody::new(page));
    }
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Template)]
#[template(path = "sign_in.html")]
pub struct SignIn {
    pub visitor: Visitor,
    pub refused: bool,
    /// The page that asked for the sign-in.
    pub next: Option<String>,
}

//! Who is asking: the operator, with the token or signed in, or a guest, with a signed cookie.

use std::{
    future::{Ready, ready},
    num::NonZeroU32,
    str::FromStr,
};

use actix_web::{
    FromRequest, HttpRequest,
    cookie::{Cookie, CookieJar, Key, SameSite, time::Duration},
    dev::Payload,
    http::header,
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::Site;
use crate::domain::{Buyer, Forbidden, Problem};

pub const GUEST_COOKIE: &str = "seckill_guest";
pub const OPERATOR_COOKIE: &str = "seckill_operator";
pub const OPERATOR_ONLY: Problem = Problem::Forbidden(Forbidden::OperatorOnly);
const SIGN_IN: Duration = Duration::hours(24);
/// What one guest may ask of one server: far more than a person can tap.
const GUEST_QUOTA: Quota =
    Quota::per_second(NonZeroU32::new(10).unwrap()).allow_burst(NonZeroU32::new(30).unwrap());

pub struct Credentials {
    token: String,
    guest_key: Key,
    /// Made from the token too, so that a new token signs everyone out.
    operator_key: Key,
    guests: DefaultKeyedRateLimiter<Buyer>,
}

impl Credentials {
    /// `cookie_secret` is at least 32 bytes long.
    pub fn new(token: &str, cookie_secret: &str) -> Self {
        Self {
            token: token.into(),
            guest_key: Key::derive_from(cookie_secret.as_bytes()),
            operator_key: Key::derive_from(format!("{cookie_secret} {token}").as_bytes()),
            guests: RateLimiter::keyed(GUEST_QUOTA),
        }
    }

    pub fn is_token(&self, text: &str) -> bool {
        text.trim().as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    pub fn guest_cookie(&self, guest: &Buyer) -> Cookie<'static> {
        let life = Duration::days(365);
        sign(&self.guest_key, GUEST_COOKIE, guest.to_string(), life)
    }

    pub fn guest(&self, request: &HttpRequest) -> Option<Buyer> {
        verify(&self.guest_key, request, GUEST_COOKIE)
    }

    /// Its value is the time at which it expires, because whoever copies it can ignore `Max-Age`.
    pub fn operator_cookie(&self) -> Cookie<'static> {
        let ends = Timestamp::now().as_second() + SIGN_IN.whole_seconds();
        sign(
            &self.operator_key,
            OPERATOR_COOKIE,
            ends.to_string(),
            SIGN_IN,
        )
    }

    pub fn is_signed_in(&self, request: &HttpRequest) -> bool {
        verify(&self.operator_key, request, OPERATOR_COOKIE)
            .is_some_and(|ends: i64| Timestamp::now().as_second() < ends)
    }

    /// Counts one request against the guest's quota.
    pub fn check_quota(&self, guest: &Buyer) -> Result<(), Problem> {
        // Now and then, forget the guests who have their full quota back.
        if fastrand::u16(..) == 0 {
            self.guests.retain_recent();
        }
        self.guests
            .check_key(guest)
            .map_err(|_| Problem::RateLimited)
    }
}

/// No `Secure` here: a classroom is on plain HTTP. The pages add it behind HTTPS.
fn sign(key: &Key, name: &'static str, value: String, life: Duration) -> Cookie<'static> {
    let cookie = Cookie::build(name, value).path("/").http_only(true);
    let mut jar = CookieJar::new();
    jar.signed_mut(key)
        .add(cookie.same_site(SameSite::Lax).max_age(life).finish());
    jar.get(name).expect("it was just added").clone()
}

fn verify<T: FromStr>(key: &Key, request: &HttpRequest, name: &str) -> Option<T> {
    let cookie = CookieJar::new().signed(key).verify(request.cookie(name)?)?;
    cookie.value().parse().ok()
}

/// Refuses a change that another site's page made a browser ask for.
///
/// Browsers say where a request comes from: in `Sec-Fetch-Site` on HTTPS and loopback, and in
/// `Origin` everywhere. A client that sends neither is no browser, and has nobody's cookies to abuse.
pub fn check_origin(request: &HttpRequest) -> Result<(), Problem> {
    if request.method().is_safe() {
        return Ok(());
    }
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let ours = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, host)| host.eq_ignore_ascii_case(request.connection_info().host())),
        (None, None) => true,
    };
    ours.then_some(())
        .ok_or(Problem::Forbidden(Forbidden::OtherSite))
}

pub enum Caller {
    Operator,
    Guest(Buyer),
}

impl Caller {
    fn of(request: &HttpRequest) -> Result<Self, Problem> {
        let credentials = &Site::of(request).credentials;
        if let Some(given) = request.headers().get(header::AUTHORIZATION) {
            let given = str::from_utf8(given.as_bytes())
                .ok()
                .and_then(|text| text.split_once(' '));
            let right = given.is_some_and(|(scheme, token)| {
                scheme.eq_ignore_ascii_case("bearer") && credentials.is_token(token)
            });
            return if right {
                Ok(Self::Operator)
            } else {
                Err(Problem::Unauthorized)
            };
        }
        let guest = credentials.guest(request).ok_or(Problem::Unauthorized)?;
        check_origin(request)?;
        credentials.check_quota(&guest)?;
        Ok(Self::Guest(guest))
    }

    /// Whose orders the caller is confined to.
    pub fn guest(&self) -> Option<&Buyer> {
        match self {
            Self::Operator => None,
            Self::Guest(guest) => Some(guest),
        }
    }
}

impl FromRequest for Caller {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

/// Taking this as an argument keeps everyone else out of a handler.
pub struct Operator;

impl FromRequest for Operator {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let has_token = request.headers().contains_key(header::AUTHORIZATION);
        if !has_token && Site::of(request).credentials.is_signed_in(request) {
            return ready(check_origin(request).map(|()| Self));
        }
        ready(Caller::of(request).and_then(|caller| match caller {
            Caller::Operator => Ok(Self),
            Caller::Guest(_) => Err(OPERATOR_ONLY),
        }))
    }
}

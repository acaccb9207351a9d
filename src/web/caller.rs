//! Who is asking: the operator, with the token, or a guest, with a signed cookie.

use std::{
    future::{Ready, ready},
    num::NonZeroU32,
};

use actix_web::{
    FromRequest, HttpRequest,
    cookie::{Cookie, CookieJar, Key, SameSite, time::Duration},
    dev::Payload,
    http::header,
    web::Data,
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use subtle::ConstantTimeEq;

use super::Site;
use crate::domain::{Buyer, Problem};

pub const GUEST_COOKIE: &str = "seckill_guest";
/// What one guest may ask of one server: far above what a thumb can do.
const GUEST_QUOTA: Quota =
    Quota::per_second(NonZeroU32::new(10).unwrap()).allow_burst(NonZeroU32::new(30).unwrap());

pub struct Credentials {
    token: String,
    cookie_key: Key,
    guests: DefaultKeyedRateLimiter<Buyer>,
}

impl Credentials {
    /// `cookie_secret` is at least 32 bytes long.
    pub fn new(token: &str, cookie_secret: &str) -> Self {
        Self {
            token: token.into(),
            cookie_key: Key::derive_from(cookie_secret.as_bytes()),
            guests: RateLimiter::keyed(GUEST_QUOTA),
        }
    }

    pub fn is_token(&self, text: &str) -> bool {
        text.trim().as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    pub fn guest_cookie(&self, guest: &Buyer) -> Cookie<'static> {
        let cookie = Cookie::build(GUEST_COOKIE, guest.to_string())
            .path("/")
            .http_only(true);
        let mut jar = CookieJar::new();
        jar.signed_mut(&self.cookie_key).add(
            cookie
                .same_site(SameSite::Lax)
                .max_age(Duration::days(365))
                .finish(),
        );
        jar.get(GUEST_COOKIE).expect("it was just added").clone()
    }

    pub fn guest(&self, request: &HttpRequest) -> Option<Buyer> {
        let cookie = CookieJar::new()
            .signed(&self.cookie_key)
            .verify(request.cookie(GUEST_COOKIE)?)?;
        cookie.value().parse().ok()
    }

    /// Counts one request against the guest's quota.
    pub fn admit(&self, guest: &Buyer) -> Result<(), Problem> {
        // Now and then, forget the guests whose quota is whole again.
        if fastrand::u16(..) == 0 {
            self.guests.retain_recent();
        }
        self.guests
            .check_key(guest)
            .map_err(|_| Problem::RateLimited)
    }
}

pub enum Caller {
    Operator,
    Guest(Buyer),
}

impl Caller {
    fn of(request: &HttpRequest) -> Result<Self, Problem> {
        let credentials = &request
            .app_data::<Data<Site>>()
            .expect("the app has its site")
            .credentials;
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
        credentials.admit(&guest)?;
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
        ready(Caller::of(request).and_then(|caller| match caller {
            Caller::Operator => Ok(Self),
            Caller::Guest(_) => Err(Problem::Forbidden("Only the operator may do this.")),
        }))
    }
}

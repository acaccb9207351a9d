//! Parses the parts of a request, with errors that name the field at fault.

mod body;
mod fields;

use std::{
    fmt,
    future::{Ready, ready},
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web};
use futures_util::future::LocalBoxFuture;
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, MapAccess},
};

pub use self::body::ChunkedBody;
use self::fields::{Given, first_mistake};
use super::page::Visitor;
use crate::domain::{BadRequest, Invalid, Key, Problem};

/// The fields of a page's form. Unlike actix's `Form`, it does not wait for ever for the body.
pub struct Form<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Form<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let body = web::Payload::from_request(request, payload).into_inner();
        let (request, body) = (request.clone(), body.expect("taking the body cannot fail"));
        Box::pin(async move {
            let bytes = body::read(&request, body, "application/x-www-form-urlencoded").await?;
            let text = String::from_utf8_lossy(&bytes);
            _ = Visitor::of(&request).form.set(pairs(&text));
            parse_pairs(&text).map(Self)
        })
    }
}

/// The fields of the query. Unlike actix's `Query`, it fails with a [`Problem`].
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(query(request).map(Self))
    }
}

pub async fn json<T: DeserializeOwned>(
    request: &HttpRequest,
    body: web::Payload,
) -> Result<T, Problem> {
    parse_json(&body::read(request, body, "application/json").await?)
}

pub fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Problem> {
    parse_pairs(request.query_string())
}

pub fn idempotency_key(request: &HttpRequest) -> Result<Option<Key>, Problem> {
    let parse = |bytes| str::from_utf8(bytes).map_err(|_| Invalid::NotUtf8)?.parse();
    let key = request
        .headers()
        .get("idempotency-key")
        .map(|value| parse(value.as_bytes()));
    key.transpose()
        .map_err(|cause: Invalid| cause.in_field("Idempotency-Key"))
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    // Windows tools begin a text file with a byte order mark.
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // Serde would also fill a struct from an array, by position.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(BadRequest::NotAnObject.into());
    }
    serde_json::from_slice(bytes).map_err(|error| {
        let not_json = |error: serde_json::Error| {
            let cause = error.to_string();
            BadRequest::NotJson { cause }.into()
        };
        match serde_json::Deserializer::from_slice(bytes).deserialize_map(JsonFields) {
            Ok(fields) => first_mistake::<T>(fields.into_iter()).unwrap_or_else(|| not_json(error)),
            Err(syntax) => not_json(syntax),
        }
    })
}

/// Parses `a=1&b=2`.
fn parse_pairs<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let parsed = web::Query::from_query(text).map(web::Query::into_inner);
    parsed.map_err(|error| {
        let fields = pairs(text).into_iter();
        first_mistake::<T>(fields.map(|(name, value)| (name, Given::Text(value))))
            .unwrap_or_else(|| Invalid::Unreadable(error.to_string()).in_field("fields"))
    })
}

fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = web::Query::<Vec<_>>::from_query(text).expect("any text is a list of pairs");
    pairs.into_inner()
}

/// Lists an object's fields in their order. A map would hide a field that is given twice.
struct JsonFields;

impl<'de> de::Visitor<'de> for JsonFields {
    type Value = Vec<(String, Given)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((name, value)) = object.next_entry()? {
            fields.push((name, Given::Json(value)));
        }
        Ok(fields)
    }
}

//! Finds the field that is wrong in a request, and the typed reason.
//!
//! The JSON and form libraries give their errors only as text. So a request that they refuse is
//! deserialized once more, with the error type below. A good request never comes here.

use std::fmt;

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, IntoDeserializer, Visitor, value},
    forward_to_deserialize_any,
};
use serde_json::Value;

use crate::domain::{Invalid, Problem};

/// A field's value as the client gave it.
pub enum Given {
    Json(Value),
    /// From a form or a query, where numbers are text too.
    Text(String),
}

/// The first mistake that keeps these fields from making a `T`.
pub fn first_mistake<T: DeserializeOwned>(
    fields: impl Iterator<Item = (String, Given)>,
) -> Option<Problem> {
    let fields = value::MapDeserializer::new(fields);
    let error = serde_path_to_error::deserialize::<_, T>(fields).err()?;
    let mut path = Vec::from_iter(error.path().iter().map(ToString::to_string));
    let FieldError { field, cause } = error.into_inner();
    path.extend(field.map(String::from));
    Some(cause.in_field(path.join(".")))
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct FieldError {
    /// Set if the mistake is found outside the field's value, so that the path does not name it.
    field: Option<&'static str>,
    cause: Invalid,
}

impl From<Invalid> for FieldError {
    fn from(cause: Invalid) -> Self {
        Self { field: None, cause }
    }
}

impl de::Error for FieldError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Invalid::from_serde(message).into()
    }

    fn missing_field(field: &'static str) -> Self {
        let (field, cause) = (Some(field), Invalid::Missing);
        Self { field, cause }
    }

    fn duplicate_field(field: &'static str) -> Self {
        let (field, cause) = (Some(field), Invalid::Repeated);
        Self { field, cause }
    }

    fn unknown_field(_: &str, known: &'static [&'static str]) -> Self {
        Invalid::UnknownField { known }.into()
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Invalid::NotOneOf(known.into()).into()
    }
}

impl<'de> Deserializer<'de> for Given {
    type Error = FieldError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match self {
            Self::Text(text) | Self::Json(Value::String(text)) => visitor.visit_string(text),
            Self::Json(Value::Null) => visitor.visit_unit(),
            Self::Json(Value::Bool(flag)) => visitor.visit_bool(flag),
            Self::Json(Value::Number(number)) => match number.as_i64() {
                Some(whole) => visitor.visit_i64(whole),
                None => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Self::Json(Value::Array(items)) => {
                value::SeqDeserializer::new(items.into_iter().map(Self::Json))
                    .deserialize_any(visitor)
            }
            Self::Json(Value::Object(fields)) => {
                let fields = fields.into_iter().map(|(name, it)| (name, Self::Json(it)));
                value::MapDeserializer::new(fields).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match self {
            Self::Json(Value::Null) => visitor.visit_none(),
            given => visitor.visit_some(given),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match self {
            Self::Text(_) | Self::Json(Value::String(_)) => self.deserialize_any(visitor),
            Self::Json(_) => Err(Invalid::NotText.into()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        let flag = match self {
            Self::Json(value) => value.as_bool(),
            Self::Text(text) => text.parse().ok(),
        };
        visitor.visit_bool(flag.ok_or(Invalid::NotBoolean)?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match &self {
            Self::Text(text) if let Ok(number) = text.parse() => visitor.visit_i64(number),
            Self::Json(Value::Number(_)) => self.deserialize_any(visitor),
            _ => Err(Invalid::NotWhole.into()),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        let (min, max) = (0, u32::MAX.into());
        let number = self.deserialize_i64(visitor);
        number.map_err(|_| Invalid::NotInRange { min, max }.into())
    }

    forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, FieldError> for Given {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        domain::{Invalid, NewSale, PageSize, Strategy},
        web::input::{parse_json, parse_pairs},
    };

    #[test]
    fn a_mistake_in_json_keeps_its_field_and_its_type() {
        let range = Invalid::NotInRange {
            min: 0,
            max: 1_000_000_000,
        };
        let strategies = Invalid::NotOneOf(Strategy::offered(false).map(Strategy::name).collect());
        for (fields, name, cause) in [
            (r#""listed": true"#, "stock", Invalid::Missing),
            (r#""stock": 1, "stock": 1"#, "stock", Invalid::Repeated),
            (r#""stock": -1"#, "stock", range),
            (r#""stock": 1.5"#, "stock", Invalid::NotWhole),
            (r#""stock": "1""#, "stock", Invalid::NotWhole),
            (r#""stock": [1]"#, "stock", Invalid::NotWhole),
            (r#""id": 7"#, "id", Invalid::NotText),
            (r#""id": "a b""#, "id", Invalid::NotInSlug(' ')),
            (r#""guard": "yes""#, "guard", Invalid::NotBoolean),
            (r#""strategy": "hope""#, "strategy", strategies),
            (r#""ends_at": "2030-01-01""#, "ends_at", Invalid::NoTimeZone),
        ] {
            let body = format!(r#"{{"name": "Tea", "picture": null, {fields}}}"#);
            let problem = parse_json::<NewSale>(body.as_bytes()).unwrap_err();
            assert_eq!(problem, cause.in_field(name), "{body}");
        }
    }

    #[test]
    fn a_mistake_in_a_query_keeps_its_field_and_its_type() {
        #[derive(Debug, PartialEq, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Paging {
            after: u32,
            limit: PageSize,
        }
        let range = |min, max| Invalid::NotInRange { min, max };
        let known = &["after", "limit"];
        for (query, name, cause) in [
            ("after=1&limit=0", "limit", range(1, 1000)),
            ("after=1&limit=many", "limit", Invalid::NotWhole),
            ("limit=5&after=-1", "after", range(0, u32::MAX.into())),
            ("after=1&after=2", "after", Invalid::Repeated),
            ("after=1&size=2", "size", Invalid::UnknownField { known }),
        ] {
            assert_eq!(parse_pairs::<Paging>(query), Err(cause.in_field(name)));
        }
    }
}

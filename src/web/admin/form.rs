//! A form as it was typed, and what is wrong with it.

use std::collections::HashMap;

use actix_web::{ResponseError, http::StatusCode};
use serde::Deserialize;

use crate::domain::{Invalid, Problem};

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Typed {
    values: HashMap<String, String>,
    /// By field, worded to follow its label.
    #[serde(skip)]
    mistakes: HashMap<&'static str, Invalid>,
    /// A refusal that no field is to blame for.
    #[serde(skip)]
    pub trouble: Option<Problem>,
}

impl Typed {
    pub fn with<const N: usize>(values: [(&str, String); N]) -> Self {
        Self {
            values: HashMap::from(values.map(|(name, value)| (name.into(), value))),
            ..Self::default()
        }
    }

    pub fn value(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    pub fn mistake(&self, name: &str) -> Option<&Invalid> {
        self.mistakes.get(name)
    }

    /// `None` if the field is blank, or has a mistake, which is then noted.
    pub fn optional<T>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        let text = Some(self.value(name).trim()).filter(|text| !text.is_empty())?;
        parse(text).map_err(|cause| self.blame(name, cause.0)).ok()
    }

    pub fn required<T>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        if self.value(name).trim().is_empty() {
            self.blame(name, "must be filled in");
        }
        self.optional(name, parse)
    }

    pub fn blame(&mut self, name: &'static str, cause: impl Into<String>) {
        self.mistakes.insert(name, Invalid(cause.into()));
    }

    pub fn is_right(&self) -> bool {
        self.mistakes.is_empty()
    }

    /// Puts the shop's refusal beside the field that caused it.
    pub fn refused(&mut self, problem: Problem) {
        match problem {
            Problem::SaleExists => self.blame("id", "is taken by another sale: choose a new one"),
            Problem::StockBelowSold => self.blame("stock", "must cover the units already sold"),
            problem if problem == Problem::ends_before_start() => {
                self.blame("ends_at", "must be later than the start");
            }
            problem => self.trouble = Some(problem),
        }
    }

    /// Of the page that shows the form.
    pub fn status(&self) -> StatusCode {
        match &self.trouble {
            Some(problem) => problem.status_code(),
            None if self.is_right() => StatusCode::OK,
            None => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

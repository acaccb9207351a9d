//! A form as it was typed, and what is wrong with it.

use std::collections::HashMap;

use actix_web::{ResponseError, http::StatusCode};
use serde::Deserialize;

use crate::domain::{BadRequest, Invalid, Problem};

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct FormState {
    values: HashMap<String, String>,
    /// By field, worded to follow its label.
    #[serde(skip)]
    mistakes: HashMap<String, Invalid>,
    /// A refusal that no field is to add_mistake for.
    #[serde(skip)]
    pub problem: Option<Problem>,
}

impl FormState {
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
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        let text = Some(self.value(name).trim()).filter(|text| !text.is_empty())?;
        parse(text)
            .map_err(|cause| self.add_mistake(name, cause))
            .ok()
    }

    pub fn required<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        if self.value(name).trim().is_empty() {
            self.add_mistake(name, Invalid::Blank);
        }
        self.optional(name, parse)
    }

    fn add_mistake(&mut self, name: &str, cause: Invalid) {
        self.mistakes.insert(name.into(), cause);
    }

    pub fn is_valid(&self) -> bool {
        self.mistakes.is_empty()
    }

    /// Puts the shop's refusal beside the field that caused it.
    pub fn refused(&mut self, problem: Problem) {
        match problem {
            Problem::SaleExists => self.add_mistake("id", Invalid::IdTaken),
            Problem::StockBelowSold => self.add_mistake("stock", Invalid::BelowSold),
            Problem::InvalidRequest(BadRequest::Field { name, cause })
                if self.values.contains_key(&name) =>
            {
                self.add_mistake(&name, cause)
            }
            problem => self.problem = Some(problem),
        }
    }

    /// The status of the page that shows the form.
    pub fn status(&self) -> StatusCode {
        match &self.problem {
            Some(problem) => problem.status_code(),
            None if self.is_valid() => StatusCode::OK,
            None => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

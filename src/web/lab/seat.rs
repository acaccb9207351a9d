//! A learner's seat in the class: joining, and tapping Buy in the class rush.

use actix_web::{HttpResponse, http::StatusCode, web::Data};
use askama::Template;
use serde::Deserialize;

use crate::{
    domain::{Invalid, Nickname, Problem, words},
    lab::{Lab, RushResult, StartingGate, Tap},
    shop::public_name,
    web::{
        Site,
        input::Form,
        live::Pace,
        page::{Visitor, html, html_with, see},
    },
};

#[derive(Template)]
#[template(path = "lab/seat.html")]
struct Page {
    visitor: Visitor,
    /// `None` until the guest has joined.
    name: Option<String>,
    gate: StartingGate,
    typed: String,
    mistake: Option<Invalid>,
}

impl Page {
    async fn read(lab: &Lab, visitor: Visitor) -> Result<Self, Problem> {
        let mut class = lab.class();
        let name = class.name_of(&visitor.guest).await?;
        Ok(Self {
            gate: class.starting_gate().await?,
            typed: name.clone().unwrap_or_default(),
            mistake: None,
            name,
            visitor,
        })
    }

    fn made_up_name(&self) -> String {
        public_name(&self.visitor.guest, None)
    }

    fn has_tapped(&self) -> bool {
        self.gate.taps.contains_key(self.visitor.guest.as_str())
    }

    fn own_tap<'a>(&self, result: &'a RushResult) -> Option<&'a Tap> {
        let guest = self.visitor.guest.as_str();
        result.taps.iter().find(|tap| tap.guest == guest)
    }
}

pub async fn show(lab: Data<Lab>, visitor: Visitor) -> Result<HttpResponse, Problem> {
    Ok(html(&Page::read(&lab, visitor).await?))
}

#[derive(Deserialize)]
pub struct Joining {
    #[serde(default)]
    name: String,
}

pub async fn join(
    site: Data<Site>,
    lab: Data<Lab>,
    visitor: Visitor,
    Form(Joining { name: typed }): Form<Joining>,
) -> Result<HttpResponse, Problem> {
    visitor.admit(&site)?;
    let chosen = (!typed.trim().is_empty()).then(|| typed.parse::<Nickname>());
    match chosen.transpose() {
        Ok(chosen) => {
            let name = public_name(&visitor.guest, chosen.as_ref());
            lab.class().join(&visitor.guest, &name).await?;
            Ok(see("/join"))
        }
        Err(mistake) => {
            let mut page = Page::read(&lab, visitor).await?;
            (page.typed, page.mistake) = (typed, Some(mistake));
            Ok(html_with(StatusCode::UNPROCESSABLE_ENTITY, &page))
        }
    }
}

/// A tap that comes too late is no error: the seat shows what has happened since.
pub async fn tap(
    site: Data<Site>,
    lab: Data<Lab>,
    visitor: Visitor,
) -> Result<HttpResponse, Problem> {
    visitor.admit(&site)?;
    lab.class().tap(&visitor.guest).await?;
    Ok(see("/join"))
}

/// Says only which rush is open and which ended last, so that one look serves the whole room. Each
/// seat then fetches its own page.
pub async fn events(site: Data<Site>, lab: Data<Lab>) -> Result<HttpResponse, Problem> {
    let look = async move || {
        let gate = lab.class().starting_gate().await?;
        let rushes = [gate.open, gate.results.first().map(|last| last.rush)];
        Ok(format!("{:?}", rushes.map(|rush| rush.map(|it| it.id))))
    };
    site.live.watch("seats".into(), Pace::USUAL, look)
}

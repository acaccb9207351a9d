//! A learner's page: joining the class, and tapping Buy in the class rush.

use actix_web::{HttpResponse, http::StatusCode, web::Data};
use askama::Template;
use serde::Deserialize;

use crate::{
    domain::{Invalid, Nickname, Problem, words},
    lab::{ClassRushResult, ClassRushState, Lab, Tap},
    shop::public_name,
    web::{
        Site,
        input::Form,
        live::USUAL_INTERVAL,
        page::{Visitor, html, html_with, redirect},
    },
};

#[derive(Template)]
#[template(path = "lab/learner.html")]
struct Page {
    visitor: Visitor,
    /// `None` until the guest has joined.
    name: Option<String>,
    rush_state: ClassRushState,
    typed: String,
    mistake: Option<Invalid>,
}

impl Page {
    async fn read(lab: &Lab, visitor: Visitor) -> Result<Self, Problem> {
        let mut class = lab.class();
        let name = class.name_of(&visitor.guest).await?;
        Ok(Self {
            rush_state: class.rush_state().await?,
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
        self.rush_state
            .taps
            .contains_key(self.visitor.guest.as_str())
    }

    fn own_tap<'a>(&self, result: &'a ClassRushResult) -> Option<&'a Tap> {
        let guest = self.visitor.guest.as_str();
        result.taps.iter().find(|tap| tap.guest == guest)
    }
}

pub async fn show(lab: Data<Lab>, visitor: Visitor) -> Result<HttpResponse, Problem> {
    Ok(html(&Page::read(&lab, visitor).await?))
}

#[derive(Deserialize)]
pub struct JoinForm {
    #[serde(default)]
    name: String,
}

pub async fn join(
    site: Data<Site>,
    lab: Data<Lab>,
    visitor: Visitor,
    Form(JoinForm { name: typed }): Form<JoinForm>,
) -> Result<HttpResponse, Problem> {
    visitor.check_quota(&site)?;
    let chosen = (!typed.trim().is_empty()).then(|| typed.parse::<Nickname>());
    match chosen.transpose() {
        Ok(chosen) => {
            let name = public_name(&visitor.guest, chosen.as_ref());
            lab.class().join(&visitor.guest, &name).await?;
            Ok(redirect("/join"))
        }
        Err(mistake) => {
            let mut page = Page::read(&lab, visitor).await?;
            (page.typed, page.mistake) = (typed, Some(mistake));
            Ok(html_with(StatusCode::UNPROCESSABLE_ENTITY, &page))
        }
    }
}

/// A tap that comes too late is no error: the page shows what has happened since.
pub async fn tap(
    site: Data<Site>,
    lab: Data<Lab>,
    visitor: Visitor,
) -> Result<HttpResponse, Problem> {
    visitor.check_quota(&site)?;
    lab.class().tap(&visitor.guest).await?;
    Ok(redirect("/join"))
}

/// Says only which rush is open and which ended last, so that one stream suits every learner.
/// Each browser then fetches its own page.
pub async fn events(site: Data<Site>, lab: Data<Lab>) -> Result<HttpResponse, Problem> {
    let read_state = async move || {
        let rush_state = lab.class().rush_state().await?;
        let rushes = [
            rush_state.open,
            rush_state.results.first().map(|last| last.rush),
        ];
        Ok(format!("{:?}", rushes.map(|rush| rush.map(|it| it.id))))
    };
    site.live
        .watch("learners".into(), USUAL_INTERVAL, read_state)
}

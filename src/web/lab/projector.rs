//! The teacher's page: how to join, who has solved what, and the class rush.

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;
use qrcode::{QrCode, render::svg};
use serde::Deserialize;

use super::{field, playback::link};
use crate::{
    domain::{BadRequest, Problem, Strategy, words},
    lab::{ClassRush, ClassRushState, LESSONS, Lab, Learner, Lesson},
    web::{
        Site,
        caller::Operator,
        input::Form,
        live::USUAL_INTERVAL,
        page::{Visitor, html, redirect, render},
    },
};

/// Few enough that most of a class must be turned away.
const USUAL_STOCK: i64 = 3;

#[derive(Template)]
#[template(path = "lab/projector.html")]
struct Page {
    visitor: Visitor,
    address: String,
    class: ClassView,
}

/// The parts of the page that change.
#[derive(Template)]
#[template(path = "lab/class.html")]
struct ClassView {
    learners: Vec<Learner>,
    rush_state: ClassRushState,
}

impl Page {
    /// Whether the address leads each phone to itself.
    fn is_local(&self) -> bool {
        let local = ["://127.", "://localhost", "://[::1]"];
        local.iter().any(|host| self.address.contains(host))
    }
}

impl ClassView {
    async fn read(lab: &Lab) -> Result<Self, Problem> {
        let mut class = lab.class();
        Ok(Self {
            learners: class.learners().await?,
            rush_state: class.rush_state().await?,
        })
    }

    fn solvers(&self, lesson: &Lesson) -> usize {
        let solutions = self.learners.iter().filter_map(|it| it.solution(lesson));
        solutions.count()
    }

    /// The strategy and stock that the form offers: first no lock, then the same sale with it.
    fn suggestion(&self) -> (Strategy, i64) {
        match self.rush_state.results.first().map(|last| last.rush) {
            Some(last) => (Strategy::RedisLock, last.stock.get()),
            None => (Strategy::NoLock, USUAL_STOCK),
        }
    }
}

fn join_address(request: &HttpRequest) -> String {
    let own = request.connection_info();
    match &Site::of(request).advertised {
        Some(url) => format!("{url}/join"),
        None => format!("{}://{}/join", own.scheme(), own.host()),
    }
}

pub async fn show(
    _: Operator,
    lab: Data<Lab>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    Ok(html(&Page {
        visitor,
        address: join_address(&request),
        class: ClassView::read(&lab).await?,
    }))
}

pub async fn qr_code(_: Operator, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let code = QrCode::new(join_address(&request)).map_err(|_| BadRequest::AddressTooLong)?;
    let picture = code.render::<svg::Color>().build();
    Ok(HttpResponse::Ok()
        .content_type("image/svg+xml")
        .body(picture))
}

pub async fn events(
    _: Operator,
    site: Data<Site>,
    lab: Data<Lab>,
) -> Result<HttpResponse, Problem> {
    let read_state = async move || Ok(render(&ClassView::read(&lab).await?));
    site.live
        .watch("projector".into(), USUAL_INTERVAL, read_state)
}

#[derive(Deserialize)]
#[serde(tag = "press", rename_all = "lowercase")]
pub enum Press {
    Open { strategy: String, stock: String },
    Release,
    Reset,
    Remove { guest: String },
    Dismiss,
}

pub async fn act(
    _: Operator,
    lab: Data<Lab>,
    Form(press): Form<Press>,
) -> Result<HttpResponse, Problem> {
    let mut class = lab.class();
    match press {
        Press::Open { strategy, stock } => {
            let rush = ClassRush::new(field("strategy", &strategy)?, field("stock", &stock)?);
            class.open_rush(rush).await?;
        }
        Press::Release => lab.release_rush().await?,
        Press::Reset => class.reset_rush().await?,
        Press::Remove { guest } => class.remove(&guest).await?,
        Press::Dismiss => class.dismiss().await?,
    }
    Ok(redirect("/lab/projector"))
}

//! The lesson screen. A link shows a place and changes nothing; a button moves on from one.

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;

use super::{
    field,
    place::{Fields, Place},
    progress::Progress,
    stage::Stage,
};
use crate::{
    domain::{Missing, Problem, words},
    lab::{Findings, LESSONS, Lab, Lesson, Life, Move, Reading, Side},
    web::{
        Site,
        input::{Form, Query},
        page::{Visitor, html},
    },
};

#[derive(Template)]
#[template(path = "lab/lesson.html")]
struct Page<'a> {
    visitor: Visitor,
    is_teacher: bool,
    lesson: &'static Lesson,
    place: &'a Place,
    stage: &'a Stage,
    /// Once the learner has asked for the search.
    findings: Option<&'a Findings>,
}

#[derive(Template)]
#[template(path = "lab/code.html")]
struct Code {
    visitor: Visitor,
    lesson: &'static Lesson,
}

fn named(request: &HttpRequest) -> Result<&'static Lesson, Problem> {
    Lesson::named(&request.match_info()["lesson"]).map_err(|_| Problem::NotFound(Missing::Lesson))
}

pub async fn code(visitor: Visitor, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let lesson = named(&request)?;
    Ok(html(&Code { visitor, lesson }))
}

pub async fn show(
    lab: Data<Lab>,
    visitor: Visitor,
    request: HttpRequest,
    Query(fields): Query<Fields>,
) -> Result<HttpResponse, Problem> {
    let place = Place::read(named(&request)?, &fields)?;
    let stage = Stage::play(&lab, &place.at).await?;
    Ok(screen(&request, visitor, &place, &stage, None))
}

/// It answers with the screen itself, because a redirect would play the schedule a second time.
pub async fn act(
    lab: Data<Lab>,
    visitor: Visitor,
    request: HttpRequest,
    Form(fields): Form<Fields>,
) -> Result<HttpResponse, Problem> {
    Site::of(&request).credentials.admit(&visitor.guest)?;
    let lesson = named(&request)?;
    let mut place = Place::read(lesson, &fields)?;
    let (mut findings, mut by_hand) = (None, false);
    match fields.press.as_str() {
        "undo" => place.take_back(1),
        "rewind" => place.take_back(usize::MAX),
        "next" => place.next().into_iter().for_each(|next| place.make(next)),
        "search" => {
            let found = findings.insert(lab.search(lesson, place.at.side).await?);
            if let Some(shortest) = &found.shortest {
                place.cue(shortest.clone());
            }
        }
        "replay" => {
            let schedule = place.at.schedule.clone();
            let replay = lab.play(lesson, Side::Fixed, schedule, Reading::Adapted);
            place.cue(replay.await?.schedule());
            place.at.side = Side::Fixed;
        }
        other => {
            place.make(field("press", other)?);
            by_hand = true;
        }
    }
    let stage = Stage::play(&lab, &place.at).await?;

    // Watching the search's schedule solves nothing.
    let solved = by_hand && place.at.side == Side::Broken && stage.outcome.violation.is_some();
    lab.class().note(&visitor.guest, &place.at, solved).await?;
    let mut response = screen(&request, visitor, &place, &stage, findings);
    if solved {
        let mut progress = Progress::of(&request);
        progress.add(lesson);
        progress.save(&request, &mut response);
    }
    Ok(response)
}

fn screen(
    request: &HttpRequest,
    visitor: Visitor,
    place: &Place,
    stage: &Stage,
    findings: Option<&Findings>,
) -> HttpResponse {
    html(&Page {
        visitor,
        is_teacher: Site::of(request).credentials.is_signed_in(request),
        lesson: place.at.lesson,
        place,
        stage,
        findings,
    })
}

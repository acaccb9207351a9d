//! The lesson screen. A link shows a schedule and changes nothing. A button makes a move.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;
use tokio::time::timeout;

use super::{
    field,
    play_view::PlayView,
    playback::{Playback, PlaybackFields},
    solved::SolvedLessons,
};
use crate::{
    domain::{Busy, Missing, Problem, words},
    lab::{LESSONS, Lab, Lesson, Life, Move, PlayMode, SearchResult, Side},
    web::{
        Site,
        input::{Form, Query},
        page::{Visitor, html},
    },
};

/// Shorter than the request's deadline, so that the learner hears that the search is going on.
const SEARCH_WAIT: Duration = Duration::from_secs(7);

#[derive(Template)]
#[template(path = "lab/lesson.html")]
struct Page<'a> {
    visitor: Visitor,
    is_teacher: bool,
    lesson: &'static Lesson,
    playback: &'a Playback,
    view: &'a PlayView,
    /// Once the learner has asked for the search.
    findings: Option<&'a SearchResult>,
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
    Query(fields): Query<PlaybackFields>,
) -> Result<HttpResponse, Problem> {
    let playback = Playback::read(named(&request)?, &fields)?;
    let view = PlayView::play(&lab, &playback.at).await?;
    Ok(screen(&request, visitor, &playback, &view, None))
}

/// It answers with the screen itself, because a redirect would play the schedule a second time.
pub async fn act(
    lab: Data<Lab>,
    visitor: Visitor,
    request: HttpRequest,
    Form(fields): Form<PlaybackFields>,
) -> Result<HttpResponse, Problem> {
    Site::of(&request).credentials.check_quota(&visitor.guest)?;
    let lesson = named(&request)?;
    let mut playback = Playback::read(lesson, &fields)?;
    let (mut findings, mut by_hand) = (None, false);
    match fields.press.as_str() {
        "undo" => playback.undo(1),
        "rewind" => playback.undo(usize::MAX),
        "next" => playback
            .next()
            .into_iter()
            .for_each(|next| playback.make(next)),
        "search" => {
            let search = timeout(SEARCH_WAIT, lab.search(lesson, playback.at.side)).await;
            let found = findings.insert(search.map_err(|_| Problem::Busy(Busy::SearchRunning))??);
            if let Some(shortest) = &found.shortest {
                playback.restart_with(shortest.clone());
            }
        }
        "replay" => {
            let schedule = playback.at.schedule.clone();
            let replay = lab.play(lesson, Side::Fixed, schedule, PlayMode::Adapted);
            playback.restart_with(replay.await?.schedule());
            playback.at.side = Side::Fixed;
        }
        other => {
            playback.make(field("press", other)?);
            by_hand = true;
        }
    }
    let view = PlayView::play(&lab, &playback.at).await?;

    // A lesson counts as solved only if the learner makes the breaking move, not the search.
    let solved = by_hand && playback.at.side == Side::Broken && view.outcome.violation.is_some();
    lab.class()
        .note(&visitor.guest, &playback.at, solved)
        .await?;
    let mut response = screen(&request, visitor, &playback, &view, findings);
    if solved {
        let mut lessons = SolvedLessons::of(&request);
        lessons.add(lesson);
        lessons.save(&request, &mut response);
    }
    Ok(response)
}

fn screen(
    request: &HttpRequest,
    visitor: Visitor,
    playback: &Playback,
    view: &PlayView,
    findings: Option<&SearchResult>,
) -> HttpResponse {
    html(&Page {
        visitor,
        is_teacher: Site::of(request).credentials.is_signed_in(request),
        lesson: playback.at.lesson,
        playback,
        view,
        findings,
    })
}

//! The list of lessons, and the cookie that remembers which of them this browser has solved.

use actix_web::{
    HttpRequest, HttpResponse,
    cookie::{Cookie, SameSite, time::Duration},
};
use askama::Template;

use crate::{
    lab::{LESSONS, Lesson},
    web::page::{Visitor, html, redirect, set_cookie},
};

const COOKIE: &str = "seckill_solved";

/// The names of the solved lessons. It is not signed: forging it gains nothing.
#[derive(Default)]
pub struct SolvedLessons(Vec<&'static str>);

impl SolvedLessons {
    pub fn of(request: &HttpRequest) -> Self {
        let cookie = request.cookie(COOKIE);
        let kept = cookie.as_ref().map_or("", Cookie::value);
        let names = LESSONS.iter().map(|lesson| lesson.name);
        let solved = names.filter(|&name| kept.split('.').any(|it| it == name));
        Self(solved.collect())
    }

    pub fn has(&self, lesson: &Lesson) -> bool {
        self.0.contains(&lesson.name)
    }

    pub fn add(&mut self, lesson: &Lesson) {
        if !self.has(lesson) {
            self.0.push(lesson.name);
        }
    }

    pub fn save(&self, request: &HttpRequest, response: &mut HttpResponse) {
        let cookie = Cookie::build(COOKIE, self.0.join(".")).path("/lab");
        let cookie = cookie.http_only(true).same_site(SameSite::Lax);
        let cookie = cookie.max_age(Duration::days(365)).finish();
        set_cookie(request, response, cookie);
    }

    fn first_unsolved(&self) -> Option<&'static Lesson> {
        LESSONS.iter().find(|lesson| !self.has(lesson))
    }
}

#[derive(Template)]
#[template(path = "lab/lessons.html")]
struct Page {
    visitor: Visitor,
    solved: SolvedLessons,
}

pub async fn list(visitor: Visitor, request: HttpRequest) -> HttpResponse {
    let solved = SolvedLessons::of(&request);
    html(&Page { visitor, solved })
}

pub async fn forget(request: HttpRequest) -> HttpResponse {
    let mut response = redirect("/lab");
    SolvedLessons::default().save(&request, &mut response);
    response
}

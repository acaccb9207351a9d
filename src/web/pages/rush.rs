//! Starting the first screen's rush, and watching it.

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;
use serde_json::json;

use super::{storefront, words};
use crate::{
    domain::{Missing, Problem},
    web::{
        Site, id,
        page::{Visitor, redirect, render, wants_json},
        rush::{Board, FRAME, Rushes},
    },
};

#[derive(Template)]
#[template(path = "shop/board.html")]
struct LiveParts<'a> {
    board: &'a Board,
}

fn rushes(site: &Site) -> Result<&Rushes, Problem> {
    site.rushes
        .as_ref()
        .ok_or(Problem::NotFound(Missing::Route))
}

pub async fn start(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let rushes = rushes(&site)?;
    visitor.check_quota(&site)?;
    let page = format!("/rush/{}", rushes.start_or_join().await?);
    Ok(match wants_json(&request) {
        true => HttpResponse::Ok().json(json!({"events": format!("{page}/events")})),
        false => redirect(&page),
    })
}

/// For a browser without scripts: the front page, which reloads itself until the rush is over.
pub async fn show(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let board = rushes(&site)?.board(id(&request, Missing::Rush)?).await?;
    storefront::home_with(&site, visitor, Some(board)).await
}

pub async fn events(site: Data<Site>, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let (rushes, id) = (rushes(&site)?.clone(), id(&request, Missing::Rush)?);
    site.live.watch(format!("rush {id}"), FRAME, async move || {
        let board = &rushes.board(id).await?;
        Ok(render(&LiveParts { board }))
    })
}

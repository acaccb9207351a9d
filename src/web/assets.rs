//! The files of `static/`, compiled into the binary.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::LazyLock,
};

use actix_web::{HttpRequest, HttpResponse, http::header, web};

use crate::domain::{Missing, Problem};

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../../static/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "admin.css",
    "admin.js",
    "base.css",
    "base.js",
    "controls.css",
    "icon.svg",
    "lab-learner.js",
    "lab-play.css",
    "lab-play.js",
    "lab.css",
    "live.js",
    "pictures/box.svg",
    "pictures/camera.svg",
    "pictures/headphones.svg",
    "pictures/keyboard.svg",
    "pictures/lamp.svg",
    "pictures/teapot.svg",
    "pictures/watch.svg",
    "rush.css",
    "rush.js",
    "shop.css",
];

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "\"{:x}\"",
        BuildHasherDefault::<DefaultHasher>::new().hash_one(FILES)
    )
});

pub fn routes(config: &mut web::ServiceConfig) {
    config.service(web::resource("/static/{name:.+}").get(file));
}

/// The names that a sale's `picture` may have. The first stands in for any other.
pub fn pictures() -> impl Iterator<Item = &'static str> {
    FILES
        .iter()
        .filter_map(|(name, _)| name.strip_prefix("pictures/")?.strip_suffix(".svg"))
}

async fn file(request: HttpRequest, name: web::Path<String>) -> Result<HttpResponse, Problem> {
    let found = FILES.iter().find(|file| file.0 == *name);
    let (name, text) = *found.ok_or(Problem::NotFound(Missing::File))?;
    let known = request.headers().get(header::IF_NONE_MATCH);
    if known.is_some_and(|version| *version == *VERSION) {
        return Ok(HttpResponse::NotModified().finish());
    }
    Ok(HttpResponse::Ok()
        .content_type(match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        })
        .insert_header((header::ETAG, VERSION.as_str()))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .body(text))
}

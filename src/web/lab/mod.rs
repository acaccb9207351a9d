//! The workshop in a browser: the lessons, a learner's page in the class, and the projector.

mod learner;
mod lesson;
mod play_view;
mod playback;
mod projector;
mod solved;

use std::str::FromStr;

use actix_web::web::{Data, ServiceConfig, resource};

use crate::{
    domain::{Invalid, Problem},
    lab::Lab,
};

/// A server without a lab has none of these.
pub fn routes(config: &mut ServiceConfig, lab: Option<&Lab>) {
    let Some(lab) = lab else { return };
    config
        .app_data(Data::new(lab.clone()))
        .service(resource("/join").get(learner::show).post(learner::join))
        .service(resource("/join/tap").post(learner::tap))
        .service(resource("/join/events").get(learner::events))
        .service(resource("/lab").get(solved::list))
        .service(resource("/lab/forget").post(solved::forget))
        .service(
            resource("/lab/projector")
                .get(projector::show)
                .post(projector::act),
        )
        .service(resource("/lab/projector/events").get(projector::events))
        .service(resource("/lab/projector/join.svg").get(projector::qr_code))
        .service(
            resource("/lab/{lesson}")
                .get(lesson::show)
                .post(lesson::act),
        )
        .service(resource("/lab/{lesson}/code").get(lesson::code));
}

/// Parses a field, and names it if it is wrong.
fn field<T: FromStr<Err = Invalid>>(name: &str, text: &str) -> Result<T, Problem> {
    text.parse().map_err(|cause: Invalid| cause.in_field(name))
}

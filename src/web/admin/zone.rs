//! The operator's time zone, in which times are typed and shown.

use std::{fmt, str::FromStr};

use actix_web::{HttpRequest, HttpResponse, cookie::Cookie};
use askama::Template;
use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::temporal::DateTimeParser,
    tz::{self, AmbiguousOffset, TimeZone},
};
use unicode_normalization::UnicodeNormalization;

use super::form::FormState;
use crate::{
    domain::{Invalid, Time},
    web::{
        caller::Operator,
        input::Form,
        page::{Visitor, html, html_with, redirect, set_cookie},
    },
};

const COOKIE: &str = "seckill_zone";

#[derive(Clone)]
pub struct Zone(TimeZone);

impl Zone {
    /// A script puts `NAME|OFFSET` in the cookie, in case this machine does not know the name.
    pub fn of(request: &HttpRequest) -> Self {
        let chosen = request.cookie(COOKIE).and_then(|cookie| {
            let mut spellings = cookie.value().split('|');
            spellings.find_map(|spelling| spelling.parse().ok())
        });
        chosen.unwrap_or(Self(TimeZone::UTC))
    }

    pub fn format(&self, time: Time, pattern: &str) -> String {
        let local = time.get().to_zoned(self.0.clone());
        local.strftime(pattern).to_string()
    }

    pub fn show(&self, time: &Time) -> String {
        self.format(*time, "%-d %b %Y, %H:%M:%S")
    }

    /// In the format of a `datetime-local` field.
    pub fn field(&self, time: Time) -> String {
        self.format(time, "%Y-%m-%dT%H:%M")
    }

    /// A time that names no offset is in this zone.
    pub fn read(&self, text: &str) -> Result<Time, Invalid> {
        let text = String::from_iter(text.nfkc());
        if let Ok(moment) = text.parse::<Timestamp>() {
            return moment.try_into();
        }
        let local = wall_clock(&text).ok_or(Invalid::NotLocalTime)?;
        let moment = self.0.to_ambiguous_timestamp(local);
        let zone = self.to_string();
        match moment.offset() {
            AmbiguousOffset::Gap { .. } => Err(Invalid::SkippedTime { zone }),
            AmbiguousOffset::Fold { .. } => Err(Invalid::RepeatedTime { zone }),
            AmbiguousOffset::Unambiguous { .. } => moment
                .unambiguous()
                .map_err(|_| Invalid::TooFarOff)?
                .try_into(),
        }
    }
}

/// Year first only: 11/12/2030 is in November for some people, and in December for others.
fn wall_clock(text: &str) -> Option<DateTime> {
    let text = text.to_uppercase();
    let parts = Vec::from_iter(
        text.split(|c| "-/.:T 年月日".contains(c))
            .filter(|it| !it.is_empty()),
    );
    let pattern = match parts.len() {
        _ if parts.first()?.len() != 4 => return None,
        5 => "%Y %m %d %H %M",
        6 if text.ends_with('M') => "%Y %m %d %I %M %p",
        _ => "%Y %m %d %H %M %S",
    };
    DateTime::strptime(pattern, parts.join(" ")).ok()
}

impl FromStr for Zone {
    type Err = Invalid;

    /// `Asia/Shanghai`, `new york` or `UTC+8`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = String::from_iter(text.trim().nfkc()).to_lowercase();
        let zone = match name.split_once(['+', '-']) {
            Some((before, offset)) if matches!(before.trim(), "" | "utc" | "gmt") => {
                let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
                let sign = &name[before.len()..][..1];
                let offset = format!("{sign}{:0>2}:{minutes}", hours.trim());
                DateTimeParser::new().parse_time_zone(offset).ok()
            }
            _ => named(&name.replace(' ', "_")),
        };
        zone.map(Self).ok_or(Invalid::NotTimeZone)
    }
}

fn named(name: &str) -> Option<TimeZone> {
    TimeZone::get(name).ok().or_else(|| {
        let city = format!("/{name}");
        let mut names = tz::db().available();
        let full = names.find(|full| full.as_str().to_lowercase().ends_with(&city))?;
        TimeZone::get(full.as_str()).ok()
    })
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.iana_name() {
            Some(name) => f.write_str(name),
            None => {
                let now = Timestamp::now().to_zoned(self.0.clone());
                now.strftime("UTC%:z").fmt(f)
            }
        }
    }
}

#[derive(Template)]
#[template(path = "admin/zone.html")]
struct Page {
    visitor: Visitor,
    zone: Zone,
    form: FormState,
}

pub async fn show(_: Operator, visitor: Visitor, request: HttpRequest) -> HttpResponse {
    let zone = Zone::of(&request);
    let form = FormState::with([("zone", zone.to_string())]);
    html(&Page {
        visitor,
        zone,
        form,
    })
}

pub async fn choose(
    _: Operator,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<FormState>,
) -> HttpResponse {
    let Some(zone) = form.required("zone", Zone::from_str) else {
        let zone = Zone::of(&request);
        return html_with(
            form.status(),
            &Page {
                visitor,
                zone,
                form,
            },
        );
    };
    let cookie = Cookie::build(COOKIE, zone.to_string()).path("/admin");
    let mut response = redirect("/admin");
    set_cookie(&request, &mut response, cookie.permanent().finish());
    response
}

#[cfg(test)]
mod tests {
    use super::Zone;

    fn read(zone: &str, typed: &str) -> String {
        let time = zone.parse::<Zone>().unwrap().read(typed);
        time.map_or_else(|cause| cause.to_string(), |time| time.to_string())
    }

    #[test]
    fn a_time_and_its_zone_are_read_in_any_usual_spelling() {
        for zone in [
            "Asia/Shanghai",
            " shanghai",
            "hong kong",
            "UTC+8",
            "gmt +08:00",
        ] {
            for typed in [
                "2030-01-02T20:00",
                "2030/1/2 20:00:00",
                "2030-01-02 8:00 pm",
                "２０３０年１月２日 ２０：００",
                "2030-01-02T13:00:00+01:00",
            ] {
                assert_eq!(
                    read(zone, typed),
                    "2030-01-02T12:00:00Z",
                    "{typed} in {zone}"
                );
            }
            let shown = zone.parse::<Zone>().unwrap().to_string();
            assert_eq!(shown.parse::<Zone>().unwrap().to_string(), shown);
        }
        assert_eq!(read("-3:30", "2030-01-02 8:30"), "2030-01-02T12:00:00Z");
    }

    #[test]
    fn a_time_that_is_not_one_moment_is_refused_with_the_reason() {
        for (typed, cause) in [
            ("2030-03-31 02:30", "skip"),
            ("2030-10-27 02:30", "twice"),
            ("11/12/30 20:00", "year first"),
            ("2030-11-11", "and a time"),
            ("2030-02-30 10:00", "must be a date"),
            ("1960-01-01 10:00", "1970"),
            ("9999-12-31 23:59", "too far"),
        ] {
            assert!(read("Europe/Berlin", typed).contains(cause), "{typed}");
        }
    }
}

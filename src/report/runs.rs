//! `history`.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::table::{self, Column};
use crate::clock::age_of;
use crate::schedule::Outcome;
use crate::schedule::history::History;
use crate::text::in_words;

pub fn table(history: &History) -> String {
    let columns = [
        ("SLOT", Some(2)),
        ("HOST", Some(1)),
        ("STARTED", None),
        ("DURATION", None),
        ("EXIT", None),
        ("OUTCOME", None),
    ];
    let rows = history.runs().map(|(entry, run)| {
        let duration = run.duration_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        [
            Some(entry.label.clone()),
            run.host.clone(),
            Some(format!("{} ago", in_words(age_of(run.started_at)))),
            duration.map(in_words),
            run.exit_code.map(|code| code.to_string()),
            Some(run.outcome.name()),
        ]
    });
    table::render(columns.map(|(title, share)| Column { title, share }), rows)
}

#[derive(Serialize)]
struct Row<'a> {
    slot: &'a str,
    host: &'a Option<String>,
    user: &'a Option<String>,
    program: &'a Option<String>,
    started_at: Timestamp,
    duration_seconds: Option<f64>,
    exit_code: Option<i32>,
    outcome: Outcome,
}

pub fn json(history: &History) -> String {
    super::json_array(history.runs().map(|(entry, run)| Row {
        slot: &entry.label,
        host: &run.host,
        user: &run.user,
        program: &run.program,
        started_at: run.started_at,
        duration_seconds: run.duration_seconds,
        exit_code: run.exit_code,
        outcome: run.outcome,
    }))
}

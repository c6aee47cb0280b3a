//! `history`.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::table::{self, Column};
use crate::clock::age_of;
use crate::schedule::{Outcome, Run};
use crate::text::in_words;

pub fn table(runs: &[(String, Run)]) -> String {
    let columns = [
        ("SLOT", Some(2)),
        ("HOST", Some(1)),
        ("STARTED", None),
        ("DURATION", None),
        ("EXIT", None),
        ("OUTCOME", Some(3)),
    ];
    let rows = runs.iter().map(|(slot, run)| {
        let duration = run.duration_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        [
            Some(slot.clone()),
            run.host.clone(),
            Some(format!("{} ago", in_words(age_of(run.started_at)))),
            duration.map(in_words),
            run.exit_code.map(|code| code.to_string()),
            Some(run.outcome.name() + &run.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default()),
        ]
    });
    table::render(columns.map(|(title, share)| Column { title, share }), rows)
}

#[derive(Serialize)]
struct Row<'a> {
    slot: &'a str,
    host: &'a Option<String>,
    user: &'a Option<String>,
    program: Option<&'a str>,
    started_at: Timestamp,
    duration_seconds: Option<f64>,
    exit_code: Option<i32>,
    outcome: Outcome,
    by: &'a Option<String>,
}

pub fn json(runs: &[(String, Run)]) -> String {
    super::json_array(runs.iter().map(|(slot, run)| Row {
        slot,
        host: &run.host,
        user: &run.user,
        program: run.name(),
        started_at: run.started_at,
        duration_seconds: run.duration_seconds,
        exit_code: run.exit_code,
        outcome: run.outcome,
        by: &run.by,
    }))
}

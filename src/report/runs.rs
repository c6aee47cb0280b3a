//! `history`.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::table;
use crate::clock::age_of;
use crate::schedule::{Outcome, Run};
use crate::text::in_words;

pub fn table(runs: impl Iterator<Item = (String, Run)>) -> String {
    let columns = [
        ("SLOT", Some(2)),
        ("HOST", Some(1)),
        ("STARTED", None),
        ("DURATION", None),
        ("EXIT", None),
        ("OUTCOME", Some(3)),
    ];
    let rows = runs.map(|(slot, run)| {
        let duration = run.duration_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        [
            Some(slot),
            run.host,
            Some(format!("{} ago", in_words(age_of(run.started_at)))),
            duration.map(in_words),
            run.exit_code.map(|code| code.to_string()),
            Some(run.by.map_or(run.outcome.to_string(), |by| format!("{} by {by}", run.outcome))),
        ]
    });
    table::render(columns, rows)
}

#[derive(Serialize)]
struct Row {
    slot: String,
    host: Option<String>,
    user: Option<String>,
    program: Option<String>,
    started_at: Timestamp,
    duration_seconds: Option<f64>,
    exit_code: Option<i32>,
    outcome: Outcome,
    by: Option<String>,
}

/// Makes the JSON a run at a time.
pub fn json(runs: impl Iterator<Item = (String, Run)>) -> impl Iterator<Item = String> {
    super::json_array(runs.map(|(slot, run)| Row {
        slot,
        program: run.name().map(Into::into),
        host: run.host,
        user: run.user,
        started_at: run.started_at,
        duration_seconds: run.duration_seconds,
        exit_code: run.exit_code,
        outcome: run.outcome,
        by: run.by,
    }))
}

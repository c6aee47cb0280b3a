//! `jobs`.

use jiff::Timestamp;
use serde::Serialize;

use super::locks;
use super::table;
use crate::clock::age_of;
use crate::lock::inspect::Contender;
use crate::schedule::Outcome;
use crate::schedule::jobs::{Job, State};
use crate::text::{in_words, printable};

pub fn table(jobs: &[Job]) -> String {
    let columns = [
        ("PATH", Some(2)),
        ("SCHEDULE", Some(1)),
        ("STATE", None),
        ("LAST RUN", None),
        ("LAST SUCCESS", None),
        ("NEXT DUE", None),
    ];
    let (ago, now) = (|time| format!("{} ago", in_words(age_of(time))), Timestamp::now());
    let rows = jobs.iter().map(|job| {
        [
            Some(job.path.clone()),
            job.schedule.clone(),
            Some(job.state().to_string()),
            job.last_run.as_ref().map(|run| ago(run.started_at)),
            job.last_success_at.map(ago),
            job.next_due_at.map(|time| format!("in {}", in_words(time.duration_since(now).unsigned_abs()))),
        ]
    });
    let pauses = jobs.iter().filter_map(|job| job.paused_by.as_ref()).map(|pause| {
        let (owner, remark) = (pause.reserved_for().unwrap_or_default(), locks::remark(pause).unwrap_or_default());
        printable(&format!("{} is paused by '{owner}': {remark}", pause.path)) + "\n"
    });
    table::render_grouped(columns, rows) + &pauses.collect::<String>()
}

#[derive(Serialize)]
struct Row<'a> {
    path: &'a str,
    schedule: &'a Option<String>,
    state: State,
    last_outcome: Option<Outcome>,
    last_success_at: Option<Timestamp>,
    next_due_at: Option<Timestamp>,
    // These describe the reservation that pauses it.
    owner: Option<&'a str>,
    note: Option<&'a str>,
    expires_at: Option<Timestamp>,
}

pub fn json(jobs: &[Job]) -> impl Iterator<Item = String> {
    super::json_array(jobs.iter().map(|job| Row {
        path: &job.path,
        schedule: &job.schedule,
        state: job.state(),
        last_outcome: job.last_run.as_ref().map(|run| run.outcome),
        last_success_at: job.last_success_at,
        next_due_at: job.next_due_at,
        owner: job.paused_by.as_ref().and_then(Contender::reserved_for),
        note: job.paused_by.as_ref().and_then(|pause| pause.owner.note.as_deref()),
        expires_at: job.paused_by.as_ref().and_then(|pause| pause.expires_at),
    }))
}

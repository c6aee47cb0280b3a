//! `zklock check`: one line and a status, as monitoring plugins give them.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::connect::Connection;
use super::history;
use crate::cli::ConnectionOptions;
use crate::clock::age_of;
use crate::exit::{Exit, Status};
use crate::report;
use crate::schedule::Outcome;
use crate::schedule::history::History;
use crate::schedule::jobs::{Keys, State, Survey};
use crate::text::{first_few, in_words};

/// How many jobs in one state are named. Monitors cut a long line short, so the rest are only counted.
const MAX_NAMES: usize = 20;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
enum Severity {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

pub fn check(options: &ConnectionOptions, path: &str, max_age: Option<Duration>) -> Result<Exit> {
    let judged = match max_age {
        Some(max_age) => history::read(options, path).map(|history| judge_age(&history, max_age)),
        None => Connection::with(options, |connection| {
            Ok(judge_jobs(&super::jobs::survey(connection, path, Keys::Ignore)?))
        }),
    };
    let (severity, finding) = judged.unwrap_or_else(|error| (Severity::Unknown, format!("{error:#}")));
    // Monitors read what follows a bar as performance data.
    let line = format!("{severity}: {path}: {finding}").replace('|', "\\x7c");
    report::print_line(&line).map_err(|error| Status::Unknown.because(format!("{error:#}")))?;
    Ok(Exit::Code(severity as i32))
}

fn judge_jobs(Survey { jobs, hidden, .. }: &Survey) -> (Severity, String) {
    let in_state = |state| jobs.iter().filter(|job| job.state() == state).map(|job| job.path.as_str()).collect();
    let troubles: [(_, _, Vec<_>); 5] = [
        (Severity::Critical, "failed", in_state(State::Failed)),
        (Severity::Critical, "missed", in_state(State::Missed)),
        (Severity::Unknown, "cannot read the records of", in_state(State::Unknown)),
        (Severity::Unknown, "an ACL hides", hidden.iter().map(String::as_str).collect()),
        (Severity::Warning, "paused", in_state(State::Paused)),
    ];
    let troubles: Vec<_> = troubles.into_iter().filter(|(.., paths)| !paths.is_empty()).collect();
    let findings: Vec<_> =
        troubles.iter().map(|(_, what, paths)| format!("{what} {}", first_few(paths, MAX_NAMES))).collect();
    match (troubles.first(), jobs.len()) {
        (Some(&(worst, ..)), _) => (worst, findings.join("; ")),
        (None, 0) => (Severity::Unknown, "no job here has run with --cron or --once-per".into()),
        (None, 1) => (Severity::Ok, "1 job is on schedule".into()),
        (None, count) => (Severity::Ok, format!("{count} jobs are on schedule")),
    }
}

fn judge_age(history: &History, max_age: Duration) -> (Severity, String) {
    let success = history.last_success().map(|(time, run)| (age_of(time), run));
    let finding = success.map_or("no success is recorded".into(), |(age, run)| {
        format!("last success {} ago on {}", in_words(age), run.host.as_deref().unwrap_or("an unknown host"))
    });
    let finding = format!("{finding} (limit {})", in_words(max_age));
    if success.is_some_and(|(age, _)| age <= max_age) {
        return (Severity::Ok, finding);
    } else if let Some(entry) = history.unreadable().find(|entry| age_of(entry.written_at) <= max_age) {
        return (Severity::Unknown, entry.why_unreadable());
    }
    let latest = history.runs(Timestamp::now()).into_iter().find(|(_, run)| run.outcome != Outcome::Missed);
    let latest = latest.map(|(_, run)| format!("; latest run: {}", run.outcome));
    (Severity::Critical, finding + &latest.unwrap_or("; no run has this as its first --path".into()))
}

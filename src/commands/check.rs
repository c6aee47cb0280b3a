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
use crate::text::{in_words, printable};

/// Monitors cut a long line short, so the rest of the jobs in one state are only counted.
const MAX_NAMES: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Verdict {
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
    let (verdict, finding) = judged.unwrap_or_else(|error| (Verdict::Unknown, format!("{error:#}")));
    // Monitors read what follows a bar as performance data.
    let line = printable(&format!("{}: {path}: {finding}", format!("{verdict:?}").to_uppercase()));
    report::print(&(line.replace('|', "\\x7c") + "\n"))
        .map_err(|error| Status::Unknown.because(format!("{error:#}")))?;
    Ok(Exit::Code(verdict as i32))
}

fn judge_jobs(Survey { jobs, hidden, .. }: &Survey) -> (Verdict, String) {
    let in_state = |state| jobs.iter().filter(|job| job.state() == state).map(|job| job.path.as_str()).collect();
    let troubles: [(_, _, Vec<_>); 5] = [
        (Verdict::Critical, "failed", in_state(State::Failed)),
        (Verdict::Critical, "missed", in_state(State::Missed)),
        (Verdict::Unknown, "cannot read the records of", in_state(State::Unknown)),
        (Verdict::Unknown, "an ACL hides", hidden.iter().map(String::as_str).collect()),
        (Verdict::Warning, "paused", in_state(State::Paused)),
    ];
    let troubles: Vec<_> = troubles.into_iter().filter(|(.., paths)| !paths.is_empty()).collect();
    let findings: Vec<_> = troubles.iter().map(|(_, what, paths)| format!("{what} {}", named(paths))).collect();
    match (troubles.first(), jobs.len()) {
        (Some(&(worst, ..)), _) => (worst, findings.join("; ")),
        (None, 0) => (Verdict::Unknown, "no job here has run with --cron or --once-per".into()),
        (None, 1) => (Verdict::Ok, "1 job is on schedule".into()),
        (None, count) => (Verdict::Ok, format!("{count} jobs are on schedule")),
    }
}

fn named(paths: &[&str]) -> String {
    match paths.split_at(paths.len().min(MAX_NAMES)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}

fn judge_age(history: &History, max_age: Duration) -> (Verdict, String) {
    let success = history.last_success().map(|(time, run)| (age_of(time), run));
    let finding = success.map_or("no success is recorded".into(), |(age, run)| {
        format!("last success {} ago on {}", in_words(age), run.host.as_deref().unwrap_or("an unknown host"))
    });
    let finding = format!("{finding} (limit {})", in_words(max_age));
    if success.is_some_and(|(age, _)| age <= max_age) {
        return (Verdict::Ok, finding);
    } else if let Some(entry) = history.unreadable().find(|entry| age_of(entry.written_at) <= max_age) {
        return (Verdict::Unknown, format!("the record of {} is damaged or from a newer zklock", entry.label));
    }
    let latest = history.runs(Timestamp::now()).into_iter().find(|(_, run)| run.outcome != Outcome::Missed);
    let latest = latest.map(|(_, run)| format!("; latest run: {}", run.outcome.name()));
    (Verdict::Critical, finding + &latest.unwrap_or("; no run has this as its first --path".into()))
}

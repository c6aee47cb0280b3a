//! `zklock check`: one line and a status, as monitoring plugins give them.

use std::time::Duration;

use anyhow::Result;

use super::history;
use crate::cli::ConnectionOptions;
use crate::clock::age_of;
use crate::exit::Exit;
use crate::report;
use crate::schedule::history::History;
use crate::text::{in_words, printable};

#[derive(Clone, Copy, Debug)]
enum State {
    Ok = 0,
    Critical = 2,
    Unknown = 3,
}

pub fn check(options: &ConnectionOptions, path: &str, max_age: Duration) -> Result<Exit> {
    let (state, finding) = match history::read(options, path) {
        Ok(history) => judge(&history, max_age),
        Err(error) => (State::Unknown, format!("{error:#}")),
    };
    // Monitors read what follows a bar as performance data.
    let line = printable(&format!("{}: {path}: {finding}", format!("{state:?}").to_uppercase())).replace('|', "\\x7c");
    report::print(&(line + "\n"))?;
    Ok(Exit::Code(state as i32))
}

fn judge(history: &History, max_age: Duration) -> (State, String) {
    let success = history.last_success().map(|(entry, run)| (age_of(entry.written_at), run));
    let finding = success.map_or("no success is recorded".into(), |(age, run)| {
        format!("last success {} ago on {}", in_words(age), run.host.as_deref().unwrap_or("an unknown host"))
    });
    if success.is_some_and(|(age, _)| age <= max_age) {
        return (State::Ok, finding);
    } else if let Some(entry) = history.unreadable().find(|entry| age_of(entry.written_at) <= max_age) {
        return (State::Unknown, format!("the record of {} is damaged or from a newer zklock", entry.label));
    }
    let latest = history.runs().next().map(|(_, run)| format!("; latest run: {}", run.outcome.name()));
    (State::Critical, format!("{finding} (limit {}){}", in_words(max_age), latest.unwrap_or_default()))
}

//! `zklock history`: shows a job's recorded runs.

use anyhow::Result;
use jiff::Timestamp;

use super::connect::Connection;
use crate::cli::ConnectionOptions;
use crate::report;
use crate::schedule::history::History;

pub fn history(options: &ConnectionOptions, path: &str, json: bool) -> Result<()> {
    let history = read(options, path)?;
    history.unreadable().for_each(|entry| warn!("{}", entry.why_unreadable()));
    if history.is_empty() {
        warn!("no run is recorded for {path}; zklock jobs lists the paths that have some");
    }
    let runs = history.runs(Timestamp::now()).into_iter();
    if json { report::print_all(report::runs::json(runs)) } else { report::print(&report::runs::table(runs)) }
}

pub(super) fn read(options: &ConnectionOptions, path: &str) -> Result<History> {
    Connection::with(options, |connection| Ok(connection.retry(|zk| History::read(zk, path))?))
}

//! `zklock jobs`: shows how each job is doing.

use anyhow::Result;

use super::connect::Connection;
use super::list;
use crate::cli::ConnectionOptions;
use crate::lock::walk;
use crate::schedule::RECORDS_SUFFIX;
use crate::schedule::jobs::{self, Keys, Survey};
use crate::{report, zk};

pub fn jobs(options: &ConnectionOptions, path: &str, json: bool) -> Result<()> {
    let Survey { mut jobs, hidden, .. } =
        Connection::with(options, |connection| Ok(survey(connection, path, Keys::Read)?))?;
    if jobs.is_empty() && hidden.iter().any(|node| node == path) {
        return Err(zk::Error::Denied(path.into()).into());
    }
    hidden.iter().for_each(|node| list::pass_over(node));
    if jobs.is_empty() {
        warn!("no job at or below {path} has run with --cron, --once-per or --once");
    }
    jobs.sort_by_key(|job| job.state());
    if json { report::print_all(report::jobs::json(&jobs)) } else { report::print(&report::jobs::table(&jobs)) }
}

/// Reads the jobs at or below a path, and the reservations that pause them.
pub(super) fn survey(connection: &mut Connection, path: &str, keys: Keys) -> zk::Result<Survey> {
    let mut survey = connection.retry(|zk| jobs::survey(zk, jobs::tops_for(path), keys))?;
    for dir in std::mem::take(&mut survey.reserved_dirs) {
        survey.note_pauses(&connection.retry(|zk| walk::locks_below(zk, &dir, RECORDS_SUFFIX))?.contenders);
    }
    Ok(survey)
}

//! `zklock jobs`: shows how each job is doing.

use anyhow::Result;

use super::connect::Connection;
use super::list;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::schedule::jobs::{self, Keys, Survey};
use crate::{report, zk};

pub fn jobs(options: &ConnectionOptions, path: &str, json: bool) -> Result<Exit> {
    let Survey { mut jobs, hidden } =
        Connection::with(options, |connection| Ok(survey(connection, jobs::tops_for(path), Keys::Read)?))?;
    if jobs.is_empty() && hidden.iter().any(|node| node == path) {
        return Err(zk::Error::Denied(path.into()).into());
    }
    hidden.iter().for_each(|node| list::pass_over(node));
    if jobs.is_empty() {
        warn!("no job at or below {path} has run with --cron, --once-per or --once");
    }
    jobs.sort_by_key(|job| job.state());
    report::print(&if json { report::jobs::json(&jobs) } else { report::jobs::table(&jobs) })?;
    Ok(Status::Success.into())
}

/// Reads the jobs, for `jobs`, `check` and `metrics` alike.
pub(super) fn survey(connection: &mut Connection, tops: Vec<String>, keys: Keys) -> zk::Result<Survey> {
    connection.retry(|zk| jobs::survey(zk, tops.clone(), keys))
}

use anyhow::Result;

use super::with_session;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::report;
use crate::schedule::history::History;

pub fn history(connection: &ConnectionOptions, path: &str, json: bool) -> Result<Exit> {
    let history = read(connection, path)?;
    for entry in history.unreadable() {
        warn!("the record of {} is damaged or from a newer zklock", entry.label);
    }
    report::print(&if json { report::runs::json(&history) } else { report::runs::table(&history) })?;
    Ok(Status::Success.into())
}

pub(super) fn read(connection: &ConnectionOptions, path: &str) -> Result<History> {
    with_session(connection, |session| Ok(session.retry(|session| History::read(session, path))?))
}

//! `zklock list`: shows who holds and who waits.

use anyhow::Result;

use super::connect::Connection;
use crate::cli::ConnectionOptions;
use crate::lock::walk::{self, Found};
use crate::report;
use crate::schedule::RECORDS_SUFFIX;
use crate::zk;

pub fn list(options: &ConnectionOptions, path: &str, json: bool) -> Result<()> {
    let contenders = Connection::with(options, |connection| Ok(find(connection, path)?))?.contenders;
    if json {
        report::print_all(report::locks::json(&contenders))
    } else {
        report::print(&report::locks::table(&contenders))
    }
}

/// Finds the locks. A subtree that may not be read is reported and passed over, unless it is all that was asked for.
pub(super) fn find(connection: &mut Connection, path: &str) -> zk::Result<Found> {
    let found = connection.retry(|zk| walk::locks_below(zk, path, RECORDS_SUFFIX))?;
    for unreadable in &found.unreadable {
        if unreadable == path {
            return Err(zk::Error::Denied(path.into()));
        }
        pass_over(unreadable);
    }
    Ok(found)
}

pub(super) fn pass_over(node: &str) {
    warn!("passed over {node}: its ACL does not let us read it");
}

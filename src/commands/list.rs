use anyhow::Result;

use super::with_session;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::lock::walk::{self, Found};
use crate::report;
use crate::schedule::RECORDS_SUFFIX;
use crate::zk::{self, Session};

pub fn list(connection: &ConnectionOptions, path: &str, json: bool) -> Result<Exit> {
    let contenders = with_session(connection, |session| Ok(find(session, path)?))?.contenders;
    report::print(&if json { report::locks::json(&contenders) } else { report::locks::table(&contenders) })?;
    Ok(Status::Success.into())
}

/// A subtree that may not be read is reported and passed over, unless it is all that was asked for.
pub(super) fn find(session: &mut Session, path: &str) -> zk::Result<Found> {
    let found = session.retry(|session| walk::locks_below(session, path, RECORDS_SUFFIX))?;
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

use std::time::Duration;

use anyhow::Result;

use super::with_session;
use crate::cli::Connection;
use crate::exit::{Exit, Status};
use crate::lock::inspect::{self, Contender};
use crate::lock::{Layout, Owner, revoke};
use crate::report;
use crate::text::printable;

const FORCE_AND_ITS_RISK: &str = "--force deletes its nodes, but its job may then overlap the next holder's";

pub fn break_lock(connection: &Connection, path: &str, force: bool) -> Result<Exit> {
    with_session(connection, |session| {
        let mut holders = session.retry(|session| inspect::contenders(session, path))?;
        holders.retain(|contender| contender.holds);
        if holders.is_empty() {
            say(format!("nobody holds {path}"))?;
            return Ok(Status::Success.into());
        } else if holders.iter().any(|holder| holder.layout == Layout::Single) {
            let why = "every holder's node has the same name, so a later one could be hit";
            return Err(Status::Failure
                .because(format!("cannot break {path} in the single layout: {why}; stop {}", names(&holders))));
        }
        let (askable, mut remaining): (Vec<_>, Vec<_>) = holders.into_iter().partition(revoke::can_be_asked);
        if !remaining.is_empty() && !force {
            let message = format!("{path} is held by {}, which is not zklock; {FORCE_AND_ITS_RISK}", names(&remaining));
            return Err(Status::Failure.because(message));
        }

        let silent = revoke::ask(session, &askable, &Owner::this_process("zklock break", None, Duration::ZERO))?;
        if !silent.is_empty() && !force {
            let message = format!("{} does not answer, and still holds {path}; {FORCE_AND_ITS_RISK}", names(&silent));
            return Err(Status::Failure.because(message));
        } else if silent.is_empty() && !askable.is_empty() {
            say(format!("{} stopped, and released {path}", names(&askable)))?;
        }
        remaining.extend(silent);
        for holder in &remaining {
            revoke::force(session, holder)?;
            say(format!("deleted the nodes of {} from {path}; its job may still be running", holder.owner.describe()))?;
        }
        Ok(Status::Success.into())
    })
}

fn names(holders: &[Contender]) -> String {
    holders.iter().map(|holder| holder.owner.describe()).collect::<Vec<_>>().join(", ")
}

fn say(line: String) -> Result<()> {
    report::print(&(printable(&line) + "\n"))
}

use std::time::Duration;

use anyhow::Result;

use super::with_session;
use crate::cli::ConnectionOptions;
use crate::clock::Moment;
use crate::exit::{Exit, Status};
use crate::lock::inspect::{self, Contender};
use crate::lock::{Layout, Owner, revoke};
use crate::report::{self, waiting::WaitingLine};
use crate::text::printable;
use crate::zk::Session;

const FORCE_AND_ITS_RISK: &str = "--force deletes its nodes, but its job may then overlap the next holder's";

pub fn break_lock(connection: &ConnectionOptions, path: &str, force: bool) -> Result<Exit> {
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
            let message = format!(
                "{path} is held by {}, which is not zklock and cannot be asked; {FORCE_AND_ITS_RISK}",
                names(&remaining)
            );
            return Err(Status::Failure.because(message));
        }

        let silent = ask(session, &askable)?;
        if !silent.is_empty() && !force {
            let message = format!("{} does not answer, and still holds {path}; {FORCE_AND_ITS_RISK}", names(&silent));
            return Err(Status::Failure.because(message));
        }
        let stopped = askable.iter().filter(|holder| !silent.iter().any(|other| other.is(holder)));
        for holder in stopped {
            say(format!("{} stopped, and released {path}", holder.describe()))?;
        }
        remaining.extend(silent);
        for holder in &remaining {
            say(match revoke::force(session, holder)? {
                true => format!("took {path} from {}, whose job may still be running", holder.describe()),
                false => format!("{} released {path}", holder.describe()),
            })?;
        }
        Ok(Status::Success.into())
    })
}

/// Returns the holders that have not released in time.
fn ask(session: &mut Session, holders: &[Contender]) -> Result<Vec<Contender>> {
    let asker = Owner::this_process("zklock break", None, Duration::ZERO);
    let (deadline, mut line) = (Moment::now() + revoke::time_to_stop(holders), WaitingLine::new());
    loop {
        // Another `break` may have made the request before us, and taken it away since.
        let again = Moment::now() + Duration::from_secs(1);
        let remaining = revoke::ask(session, holders, &asker, deadline.min(again))?;
        if remaining.is_empty() || deadline.has_passed() {
            return Ok(remaining);
        } else if line.due.has_passed() {
            line.show(&format!("waiting for {} to stop", names(&remaining)));
        }
    }
}

fn names(holders: &[Contender]) -> String {
    holders.iter().map(Contender::describe).collect::<Vec<_>>().join(", ")
}

fn say(line: String) -> Result<()> {
    report::print(&(printable(&line) + "\n"))
}

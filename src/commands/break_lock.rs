//! `zklock break`: has a lock's holders stop their jobs, or deletes their nodes.

use std::time::Duration;

use anyhow::Result;

use super::connect::Connection;
use super::user;
use crate::cli::ConnectionOptions;
use crate::clock::Moment;
use crate::exit::Status;
use crate::lock::inspect::{self, Contender};
use crate::lock::revoke::KillWatch;
use crate::lock::{Owner, reservation, revoke, walk};
use crate::report::{print_line, waiting::WaitingLine};
use crate::schedule::RECORDS_SUFFIX;
use crate::text::{first_few, in_words};
use crate::zk::Policy;

const FORCE_AND_ITS_RISK: &str = "--force deletes its nodes, but its job may then overlap the next holder's";

pub fn break_lock(options: &ConnectionOptions, path: &str, force: bool) -> Result<()> {
    Connection::with(options, |connection| {
        let mut holders = connection.retry(|zk| inspect::contenders(zk, path))?;
        holders.retain(|contender| contender.holds);
        if holders.is_empty() {
            return print_line(&nobody_holds(connection, path)?);
        } else if holders.iter().any(|holder| !holder.layout.has_queue()) {
            let why = "every holder's node has the same name, so a later one could be hit";
            return Err(Status::Failure
                .because(format!("cannot break {path} in the single layout: {why}; stop {}", names(&holders))));
        }
        let (reservations, holders): (Vec<_>, Vec<_>) = holders.into_iter().partition(|holder| holder.is_reservation);
        let (mut askable, mut remaining): (Vec<_>, Vec<_>) = holders.into_iter().partition(revoke::can_be_asked);
        if !remaining.is_empty() && !force {
            let message = format!(
                "{path} is held by {}, which is not zklock and cannot be asked; {FORCE_AND_ITS_RISK}",
                names(&remaining)
            );
            return Err(Status::Failure.because(message));
        }

        for holder in &reservations {
            connection.retry(|zk| reservation::end(zk, holder))?;
            print_line(&format!("ended {} of {path}", holder.describe()))?;
            askable.extend(connection.retry(|zk| reservation::runs_inside(zk, holder))?);
        }
        let kills = connection.retry(|zk| KillWatch::start(zk, &askable))?;
        let silent = ask(connection, &askable)?;
        if !silent.is_empty() && !force {
            return Err(Status::Failure.because(no_answer(&silent, path)));
        }
        let stopped = askable.iter().filter(|holder| !silent.iter().any(|other| other.is(holder)));
        for holder in stopped {
            let (name, grace) = (holder.describe(), in_words(Duration::from_millis(holder.owner.kill_after_ms)));
            print_line(&match connection.retry(|zk| kills.was_killed(zk, holder))? {
                true => format!(
                    "{name} was killed, as it outlasted TERM by its --kill-after of {grace}, and released {path}"
                ),
                false => format!("{name} stopped, and released {path}"),
            })?;
        }
        remaining.extend(silent);
        for holder in &remaining {
            print_line(&match connection.retry(|zk| revoke::force(zk, holder))? {
                true => format!("took {path} from {}, whose job may still be running", holder.describe()),
                false => format!("{} released {path}", holder.describe()),
            })?;
        }
        Ok(())
    })
}

/// Says that a lock is free, and names the held ones below it, of which the user may have meant one.
fn nobody_holds(connection: &mut Connection, path: &str) -> Result<String> {
    let found = connection.retry(|zk| walk::locks_below(zk, path, RECORDS_SUFFIX))?;
    let mut below: Vec<_> =
        found.contenders.into_iter().map(|contender| contender.path).filter(|lock| lock != path).collect();
    below.dedup();
    Ok(format!(
        "nobody holds {path}{}{}",
        if below.is_empty() { "" } else { "; held below it: " },
        first_few(&below, 5)
    ))
}

/// Says that holders do not answer, and that waiting is the safe cure.
fn no_answer(holders: &[Contender], path: &str) -> String {
    let timeouts: Option<Vec<_>> = holders.iter().map(|holder| holder.owner.session_timeout_ms).collect();
    let longest = timeouts.and_then(|timeouts| timeouts.into_iter().max()).map(Duration::from_millis);
    let time = longest.map_or("its session timeout, 40s by default".into(), in_words);
    let names = names(holders);
    format!(
        "{names} does not answer; if it is dead or cut off, {path} frees itself safely within {time}; {FORCE_AND_ITS_RISK}"
    )
}

/// Asks the holders to stop, and returns those that have not released in time.
fn ask(connection: &mut Connection, holders: &[Contender]) -> Result<Vec<Contender>> {
    let asker =
        Owner::this_process(user::name(&Policy::default(), user::LOOKUP_TIME)?, "zklock break", None, Duration::ZERO);
    let (deadline, line) = (Moment::now() + revoke::time_to_stop(holders), WaitingLine::new(false));
    loop {
        // Another `break` may have made the request before us, and taken it away since.
        let again = Moment::now() + Duration::from_secs(1);
        let remaining = connection.retry(|zk| revoke::ask(zk, holders, &asker, deadline.min(again)))?;
        if remaining.is_empty() || deadline.has_passed() {
            return Ok(remaining);
        } else if line.due().has_passed() {
            line.show(&format!("waiting for {} to stop", names(&remaining)));
        }
    }
}

fn names(holders: &[Contender]) -> String {
    holders.iter().map(Contender::describe).collect::<Vec<_>>().join(", ")
}

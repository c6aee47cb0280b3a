//! `zklock status`: tells whether one lock is free, without joining its queue.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::connect::Connection;
use crate::cli::ConnectionOptions;
use crate::clock::Moment;
use crate::exit::{Exit, Status};
use crate::lock::inspect::{self, Contender};
use crate::lock::reservation;
use crate::report;
use crate::zk::{self, Client, Error};

pub fn status(options: &ConnectionOptions, path: &str, json: bool, wait: Option<Duration>) -> Result<Exit> {
    let gives_up = Moment::now() + wait.unwrap_or_default();
    let mut holders = Connection::with(options, |connection| {
        loop {
            if let Some(contenders) = connection.retry(|zk| read_or_wait(zk, path, gives_up))? {
                return Ok(contenders);
            }
        }
    })?;
    // Behind an expired reservation, the first waiter is about to hold.
    holders.iter_mut().take(1).for_each(|first| first.holds = true);
    holders.retain(|contender| contender.holds);
    match (json, holders.is_empty()) {
        (true, _) => report::print_all(report::locks::json(&holders))?,
        (false, true) => report::print_line(&format!("{path} is free"))?,
        (false, false) => report::print(&report::locks::table(&holders))?,
    }
    Ok(if holders.is_empty() { Status::Success } else { Status::Failure }.into())
}

/// Reads the contenders. If there are some and there is time, waits for a change instead and returns None.
fn read_or_wait(zk: &mut Client, path: &str, gives_up: Moment) -> zk::Result<Option<Vec<Contender>>> {
    let (contenders, next_expiry) = read(zk, path)?;
    // The lock is not free before the last has left.
    let Some(last) = contenders.last().filter(|_| !gives_up.has_passed()) else { return Ok(Some(contenders)) };
    let until = gives_up.min(next_expiry);
    if last.watch(zk)? {
        while !zk.idle(until)? && !until.has_passed() {}
    }
    Ok(None)
}

/// Reads the contenders, with an expired reservation replaced by the runs that are still inside it.
/// Also returns when the next reservation expires.
fn read(zk: &mut Client, path: &str) -> zk::Result<(Vec<Contender>, Moment)> {
    let (found, mut contenders, mut next_expiry) = (inspect::contenders(zk, path)?, vec![], Moment::NEVER);
    let now = match found.iter().any(|contender| contender.expires_at.is_some()).then(|| zk.server_time(path)) {
        // Someone who may only read has no other clock than their own.
        None | Some(Err(Error::Denied(_))) => Timestamp::now(),
        Some(time) => time?,
    };
    for contender in found {
        match contender.expires_at.map(|expires_at| reservation::time_left(expires_at, now)) {
            Some(None) => contenders.extend(reservation::runs_inside(zk, &contender)?),
            left => {
                next_expiry = left.flatten().map_or(next_expiry, |left| next_expiry.min(Moment::now() + left));
                contenders.push(contender);
            }
        }
    }
    Ok((contenders, next_expiry))
}

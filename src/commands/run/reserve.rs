//! What `zklock acquire` does in place of running a job.

use std::cell::Cell;
use std::io::{Write, stdout};

use anyhow::Context;

use super::result::{OrEnd, RunResult};
use crate::exit::Status;
use crate::lock::{Hold, LockSpec, Owner, Terms, reservation};
use crate::zk::{self, Client};

/// The reservation that is asked for.
pub struct Reserve {
    pub terms: Terms,
    has_printed_owner: Cell<bool>,
}

impl Reserve {
    pub fn new(terms: Terms) -> Self {
        Self { terms, has_printed_owner: false.into() }
    }

    /// Renews the reservation if the owner has it already, which ends the command.
    pub fn renew_if_held(&self, zk: &mut Client, lock: &LockSpec, note: Option<&str>) -> OrEnd<()> {
        if !zk.retry(|zk| reservation::renew(zk, lock, &self.terms, note))? {
            return Ok(());
        }
        step!("renewed the reservation");
        self.print_owner()?;
        Err(RunResult::without_job(Status::Success))
    }

    /// Turns the lock that is ours into the reservation, which ends the command.
    pub fn make(&self, zk: &mut Client, hold: &Hold, owner: &Owner) -> RunResult {
        // The name comes first, so that there is no reservation that nobody was told of.
        match self.print_owner().and_then(|()| zk.retry(|zk| reservation::make(zk, &hold.nodes, owner))) {
            Ok(()) => {
                step!("reserved");
                RunResult::without_job(Status::Success)
            }
            Err(error) => error.into(),
        }
    }

    /// Warns, after a failure, that the reservation may have been made all the same.
    pub fn warn_if_unsure(&self, path: &str) {
        if self.has_printed_owner.get() {
            warn!("{path} may be reserved for '{}' all the same; zklock release ends that", self.terms.owner);
        }
    }

    fn print_owner(&self) -> zk::Result<()> {
        if !self.has_printed_owner.get() {
            // Unlike a report, this must not be lost on a pipe whose reader has gone.
            writeln!(stdout(), "{}", self.terms.owner).context("cannot write to stdout")?;
            self.has_printed_owner.set(true);
        }
        Ok(())
    }
}

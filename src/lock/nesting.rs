//! Runs inside the job of another run, or inside a reservation.
//!
//! Whether a lock is an enclosing job's is decided from its holder's node and our own ancestors.
//! The environment only says where to look for a cycle, and which token that job has.

use serde::{Deserialize, Serialize};

use super::inside::Inside;
use super::inspect::{self, Contender};
use super::layout::LockSpec;
use super::owner::Owner;
use super::queue::Mode;
use super::reservation::{self, Reservation};
use super::{claimant, deadlock};
use crate::exit::Status;
use crate::sys::proc;
use crate::zk::{self, Client, Error};

pub const HELD_VARIABLE: &str = "ZKLOCK_HELD";

/// The most path bytes in the variable. This keeps it, and the nodes that repeat its paths, small.
const MAX_HELD_BYTES: usize = 4096;

/// A lock or a run record that an enclosing job has.
#[derive(Clone, Serialize, Deserialize)]
struct Held {
    path: String,
    token: i64,
}

/// The jobs and reservations that this run is part of.
pub struct Nesting {
    /// Their zklock processes.
    enclosing: Vec<String>,
    /// What the enclosing jobs hold, outermost first.
    held: Vec<Held>,
    /// The owner whose reservations the run goes inside.
    reserved_for: Option<String>,
}

/// The locks that a run queues for, once those of its enclosing jobs are allowed for.
pub struct LockRequest {
    pub locks: Vec<LockSpec>,
    pub inside: Vec<Inside>,
    pub owner: Owner,
    /// The run record that it claims, if any.
    record: Option<String>,
    held: Vec<Held>,
    /// For each lock, the token of the innermost enclosing job that holds it.
    borrowed_tokens: Vec<Option<i64>>,
}

impl Nesting {
    pub fn within(enclosing: Vec<String>, reserved_for: Option<String>) -> Self {
        let variable = if enclosing.is_empty() { None } else { inherited_variable() };
        let held = variable.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        Self { enclosing, held: newest(held), reserved_for }
    }

    /// Works out where to queue. A lock that an enclosing job holds, or that is reserved for us, is replaced by one
    /// that only the runs inside take. `join` ties us to such a job, or says that it has ended.
    pub fn request(
        &self,
        zk: &mut Client,
        wanted: &[LockSpec],
        record: Option<&str>,
        owner: &Owner,
        mut join: impl FnMut(&str) -> bool,
    ) -> zk::Result<LockRequest> {
        let (mut within, mut locks, mut borrowed_tokens, mut inside) = (self.enclosing.clone(), vec![], vec![], vec![]);
        // Others need these to find a cycle through us.
        let (mut related, mut reservers): (Vec<_>, _) =
            (self.held.iter().map(|held| held.path.clone()).collect(), vec![]);
        for asked in wanted {
            let (mut lock, mut token) = (asked.clone(), None);
            if let Some(reservation) = self.reservation_around(zk, asked)? {
                step!("{} is reserved for us", asked.path);
                lock = asked.inside(reservation.session, mode_inside(reservation.mode, asked.mode, &asked.path)?);
                related.push(asked.path.clone());
                reservers.push(reservation.owner.process.clone());
                inside.push(Inside::new(asked, reservation));
            }
            while let Some(outer) = holder_among(zk, &lock, &within)? {
                if !join(&outer.owner.process) {
                    // That job has ended and waits for nobody, so waiting for its release is no cycle.
                    within.retain(|process| *process != outer.owner.process);
                    break;
                }
                step!("{} is held by an enclosing job", lock.path);
                let known = self.held.iter().find(|held| held.path == lock.key() && held.token >= outer.czxid);
                token = known.map(|held| held.token).or(token);
                lock = asked.inside(outer.session, mode_inside(outer.mode, lock.mode, &asked.path)?);
            }
            if asked.reserves && !lock.reserves {
                let message =
                    format!("the enclosing job holds {}, so waiting to reserve it would never end", asked.path);
                return Err(Error::Fatal(Status::Usage, message));
            }
            borrowed_tokens.push(token);
            locks.push(lock);
        }
        related.extend(locks.iter().filter(|_| locks.len() > 1).map(|lock| lock.path.clone()));
        related.extend(record.map(Into::into));
        let session_timeout_ms = Some(zk.lease().timeout().as_millis() as u64);
        let owner = Owner { within: [within, reservers].concat(), related, session_timeout_ms, ..owner.clone() };
        let (record, held) = (record.map(Into::into), self.held.clone());
        Ok(LockRequest { locks, inside, owner, record, held, borrowed_tokens })
    }

    /// Finds the reservation of a lock that is our owner's, or that an enclosing job is inside.
    fn reservation_around(&self, zk: &mut Client, lock: &LockSpec) -> zk::Result<Option<Contender>> {
        if !lock.layout.is_own() || (self.reserved_for.is_none() && self.enclosing.is_empty()) {
            return Ok(None);
        }
        for Reservation { holder, .. } in reservation::find_all(zk, &lock.path)? {
            let is_ours = self.reserved_for.is_some() && holder.reserved_for() == self.reserved_for.as_deref();
            if is_ours || holder_among(zk, &lock.inside(holder.session, lock.mode), &self.enclosing)?.is_some() {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }
}

impl LockRequest {
    /// Returns the locks in which the run has nodes.
    pub fn all_locks(&self) -> Vec<LockSpec> {
        self.locks.iter().chain(self.inside.iter().map(|inside| &inside.lock)).cloned().collect()
    }

    /// Tells whether the run can close a cycle of waits. Only one inside a job or a reservation can.
    pub fn is_nested(&self) -> bool {
        !self.owner.within.is_empty()
    }

    /// Describes a cycle that would keep us waiting for ever: for a lock, or if `stands_by`, for our record's claimant.
    pub fn find_cycle(&self, zk: &mut Client, stands_by: bool) -> zk::Result<Option<String>> {
        if let Some(record) = self.record.as_ref().filter(|_| stands_by) {
            claimant::stand_by(zk, record, &self.owner)?;
        }
        deadlock::find(zk, self.locks.iter().map(|lock| &lock.path).chain(&self.owner.related).cloned().collect())
    }

    /// Returns the job's token. One that only borrows goes on with its lender's, as a higher one would fence the lender
    /// out.
    pub fn token(&self, own: i64) -> i64 {
        let borrowed: Option<Vec<_>> = self.borrowed_tokens.iter().copied().collect();
        borrowed.and_then(|tokens| tokens.into_iter().max()).filter(|&token| token <= own).unwrap_or(own)
    }

    /// Returns the value of [`HELD_VARIABLE`] for our own job.
    pub fn held_variable(&self, token: i64) -> String {
        let own = self.record.clone().into_iter().chain(self.locks.iter().map(LockSpec::key));
        let held = self.held.iter().cloned().chain(own.map(|path| Held { path, token })).collect();
        serde_json::to_string(&newest(held)).expect("paths are plain data")
    }
}

/// Returns the lock's contender that is one of these processes, if there is one.
fn holder_among(zk: &mut Client, lock: &LockSpec, processes: &[String]) -> zk::Result<Option<Contender>> {
    if processes.is_empty() {
        return Ok(None);
    }
    Ok(inspect::contenders_for(zk, lock)?.into_iter().find(|other| processes.contains(&other.owner.process)))
}

/// Reads the variable. After `env -i` or `sudo`, an ancestor may still have it.
fn inherited_variable() -> Option<String> {
    std::env::var(HELD_VARIABLE)
        .ok()
        .or_else(|| proc::ancestors().find_map(|ancestor| ancestor.variable(HELD_VARIABLE)))
}

/// Keeps the newest valid entries that fit.
fn newest(mut held: Vec<Held>) -> Vec<Held> {
    held.retain(|held| held.path.starts_with('/') && !held.path.contains(char::is_control));
    while held.iter().map(|held| held.path.len()).sum::<usize>() > MAX_HELD_BYTES {
        held.remove(0);
    }
    held
}

/// Returns the mode in which the runs inside a job share the job's hold on `path`.
fn mode_inside(outer: Mode, inner: Mode, path: &str) -> zk::Result<Mode> {
    match (outer, inner) {
        // The job has one of the places, so its runs take turns in it.
        (Mode::Limited(_), _) if inner == outer => Ok(Mode::Exclusive),
        (Mode::Limited(limit), Mode::Limited(_)) => {
            Err(Error::config(format!("the enclosing job or reservation holds {path} with --limit {limit}")))
        }
        (Mode::Exclusive | Mode::Limited(1), _) | (Mode::Shared, Mode::Shared) => Ok(inner),
        _ => {
            let option = if let Mode::Limited(limit) = outer { format!("--limit {limit}") } else { "--shared".into() };
            let message = format!(
                "the enclosing job or reservation holds {path} as {outer}, so waiting for it as {inner} would never end; \
                 give this run {option} too"
            );
            Err(Error::Fatal(Status::Usage, message))
        }
    }
}

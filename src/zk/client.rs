//! Blocking calls on one session. Reconnecting and heartbeats go on inside whichever call waits.

use std::ops::Deref;

use super::adapter::{Op, Reply, Requests, SessionId, Written};
use super::error::{Error, Result};
use super::policy::{Policy, Progress};
use super::session::Session;
use crate::clock::Moment;
use crate::exit::Status;
use crate::lease::{LONGER_SESSION, Lease, Pace};

/// A server that can be reached, and drops a request this many times, will not take it.
const MAX_RETRIES: u32 = 20;

/// A session, lent out under a policy. It makes requests through the methods of `Requests`.
pub struct Client<'a> {
    pub(super) session: &'a mut Session,
    pub(super) policy: &'a Policy<'a>,
}

impl Deref for Client<'_> {
    type Target = Requests;

    fn deref(&self) -> &Requests {
        self.session.link.requests()
    }
}

impl Client<'_> {
    pub fn id(&self) -> SessionId {
        self.session.id
    }

    pub fn lease(&self) -> &Lease {
        &self.session.lease
    }

    /// Starts heartbeats, or changes their pace.
    pub fn set_pace(&mut self, pace: Pace) {
        self.session.pace = Some(pace);
    }

    /// Returns how many connections have ended, each with its watches.
    pub fn connection_epoch(&self) -> u64 {
        self.session.link.connection_epoch
    }

    /// Tells whether requests can be made. After a break that takes a heartbeat too: requests are numbered
    /// from 1 again, and a server can mistake one for a stalled one of before.
    pub fn is_connected(&self) -> bool {
        self.session.link.outage_since.is_none()
    }

    pub fn wait<T>(&mut self, mut reply: Reply<T>) -> Result<T> {
        // Replies come in batches, and one that is here already needs no system call.
        match reply.take() {
            Some(answer) => answer,
            None => self.block(Moment::NEVER, |_| reply.take())?.expect("there was no time limit"),
        }
    }

    pub fn wait_all<T>(&mut self, replies: Vec<Reply<T>>) -> Result<Vec<T>> {
        replies.into_iter().map(|reply| self.wait(reply)).collect()
    }

    /// Writes the operations in one transaction, and waits for the answer.
    pub fn commit(&mut self, ops: Vec<Op>) -> Result<Written> {
        self.wait(self.write(ops))
    }

    /// Waits for a connection, calls `step`, and does both again whenever the connection breaks.
    /// So `step` must be able to find out what its last write did.
    pub fn retry<T>(&mut self, step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.retry_at_most(MAX_RETRIES, step)
    }

    /// Does as `retry` for as long as the policy allows. This suits requests that are known to get through.
    pub fn keep_retrying<T>(&mut self, step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.retry_at_most(u32::MAX, step)
    }

    fn retry_at_most<T>(&mut self, tries: u32, mut step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        for _ in 0..tries {
            self.block(Moment::NEVER, |zk| zk.is_connected().then_some(()))?;
            match step(self) {
                Err(Error::Disconnected) => {}
                outcome => return outcome,
            }
        }
        let causes = "as a server does if it is overloaded, or the request is larger than its jute.maxbuffer";
        Err(Error::Fatal(Status::Unavailable, format!("ZooKeeper dropped a request {tries} times, {causes}")))
    }

    /// Waits until a watched node may have changed, which gives true, or the lease is extended, or `until` comes.
    pub fn idle(&mut self, until: Moment) -> Result<bool> {
        let lease_before = self.lease().deadline();
        let woken = self.block(until, |zk| {
            let has_changed = zk.session.take_changes();
            (has_changed || zk.lease().deadline() != lease_before).then_some(has_changed)
        });
        Ok(woken?.unwrap_or(false))
    }

    /// Waits until the lease is long enough to start a job on.
    pub fn await_fresh_lease(&mut self) -> Result<()> {
        let is_fresh = |zk: &mut Self| zk.lease().is_fresh(Moment::now()).then_some(());
        if is_fresh(self).is_none() {
            step!("renewing the lease before the job starts");
            self.set_pace(Pace::Holding);
            let too_slow = format!("ZooKeeper's writes are too slow to keep a lease; {LONGER_SESSION}");
            let until = Moment::now() + self.lease().timeout();
            self.block(until, is_fresh)?.ok_or(Error::Fatal(Status::Unavailable, too_slow))?;
        }
        Ok(())
    }

    /// Keeps the session going until `goal` gives something, or `until` comes.
    pub(super) fn block<T>(
        &mut self,
        until: Moment,
        mut goal: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<Option<T>> {
        let policy = self.policy;
        policy.block(|cx| {
            let mut wake_at = self.session.poll(cx, policy.yields_to_holders)?.min(until);
            let reached = goal(self);
            if reached.is_some() || until.has_passed() {
                return Ok(Progress::Done(reached));
            }
            let (link, mut gives_up) = (&self.session.link, policy.deadline.get());
            if let Some(since) = link.outage_since.filter(|_| link.is_dialling()) {
                gives_up = gives_up.min(since + policy.max_outage.unwrap_or(self.lease().timeout()));
                wake_at = wake_at.min((policy.on_outage)());
            }
            if gives_up.has_passed() { Err(link.unreachable()) } else { Ok(Progress::Until(wake_at.min(gives_up))) }
        })
    }
}

//! The end of a run: once the job is gone, record the outcome and release.

use std::cell::RefCell;
use std::time::Duration;

use super::result::{LAST_CHANCE, QUICK_CLEANUP, RunResult};
use crate::clock::Moment;
use crate::job::{Gone, Job};
use crate::schedule::{Claim, Outcome};
use crate::zk::{Descriptor, Policy, Sessions};

/// A release that fails costs only time, as the session then expires.
const MAX_RELEASE_TIME: Duration = Duration::from_secs(10);

pub struct Finish<'a> {
    pub job: Job,
    pub events: &'a [Descriptor],
    pub result: &'a RunResult,
    /// How long to keep trying, unless the result or a signal leaves less.
    pub time: Duration,
}

impl Finish<'_> {
    pub fn record_and_release(mut self, mut sessions: Sessions<Gone>, claim: Option<Claim>) {
        let gone = self.job.ensure_gone();
        let job = RefCell::new(self.job);
        let on_signal = || match job.borrow_mut().fatal_signal() {
            Ok(Some(_)) => Ok(Moment::now() + QUICK_CLEANUP),
            _ => Ok(Moment::NEVER),
        };
        let time = self.result.time_left.unwrap_or(self.time);
        // The job is gone, so only the first of its events is left to watch.
        let signals = &self.events[..1];
        let policy = Policy { events: signals, on_event: &on_signal, ..Policy::within(time) };

        match (claim, self.result.outcome, &self.result.exit) {
            (Some(mut claim), Some(outcome), Ok(exit)) if claim.is_owned() => {
                claim.set_outcome(outcome, exit.code(), self.result.by.clone());
                // Without a record a run that started shows as lost, which for a lost run is no news.
                if let Err(error) = sessions.attempt(&policy, |zk| claim.record(zk))
                    && outcome != Outcome::Lost
                {
                    let result = if outcome.ended_unstarted() { "" } else { ", so it will show as lost" };
                    warn!("could not record the run as {}{result}: {error}", outcome.name());
                }
            }
            // Only a run that owns its record starts its job, and that gives an outcome.
            (Some(claim), ..) if claim.may_be_stored_as_running() => {
                if let Err(error) = sessions.attempt(&policy, |zk| claim.give_back(zk)) {
                    step!("could not give the claim back: {error}");
                }
            }
            _ => {}
        }

        // Closing the session deletes all its nodes in one write.
        let closing = sessions.close(&gone);
        job.borrow().kill_guard(&gone);
        let now = Moment::now();
        policy.deadline.set(policy.deadline.get().clamp(now + LAST_CHANCE, now + MAX_RELEASE_TIME));
        match closing.wait(&policy) {
            Ok(()) => step!("closed the session"),
            Err(error) if self.result.time_left.is_some() => step!("could not close the session: {error}"),
            Err(error) => warn!("could not release the lock, so it stays until the session expires: {error}"),
        }
    }
}

//! The end of a run: once the job is gone, record the outcome and release.

use std::cell::RefCell;
use std::time::Duration;

use super::result::{LAST_CHANCE, QUICK_CLEANUP, RunResult};
use crate::clock::Moment;
use crate::job::{Gone, Job};
use crate::schedule::{Claim, Outcome, give_back};
use crate::zk::{Descriptor, Policy, Sessions};

/// A release that fails costs only time, as the session then expires.
const MAX_RELEASE_TIME: Duration = Duration::from_secs(10);

/// Stores the result and releases the locks. It keeps trying for `time`, unless the result or a signal leaves less.
pub fn record_and_release(
    mut sessions: Sessions<Gone>,
    mut job: Job,
    events: &[Descriptor],
    claim: Option<Claim>,
    result: &RunResult,
    time: Duration,
) {
    let (gone, job) = (job.ensure_gone(), RefCell::new(job));
    let on_signal = || match job.borrow_mut().fatal_signal() {
        Ok(Some(_)) => Ok(Moment::now() + QUICK_CLEANUP),
        _ => Ok(Moment::NEVER),
    };
    // The job is gone, so only the first of its events, the signals, is left to watch.
    let policy =
        Policy { events: &events[..1], on_event: &on_signal, ..Policy::within(result.time_left.unwrap_or(time)) };
    if let Some(claim) = claim {
        record(&mut sessions, &policy, claim, result);
    }

    // Closing the session deletes all its nodes in one write.
    let closing = sessions.close(&gone);
    job.borrow().kill_guard(&gone);
    let now = Moment::now();
    policy.deadline.set(policy.deadline.get().clamp(now + LAST_CHANCE, now + MAX_RELEASE_TIME));
    match closing.wait(&policy) {
        Ok(()) => step!("closed the session"),
        Err(error) if result.time_left.is_some() => step!("could not close the session: {error}"),
        Err(error) => warn!("could not release the lock, so it stays until the session expires: {error}"),
    }
}

/// Stores the run's outcome, or gives the claim back if it has none. A job that started always gives one.
fn record(sessions: &mut Sessions<Gone>, policy: &Policy, mut claim: Claim, result: &RunResult) {
    if let (Some(outcome), Ok(exit), true) = (result.outcome, &result.exit, claim.is_owned()) {
        claim.set_outcome(outcome, exit.code(), result.by.clone());
        // Without a record a run that started shows as lost, which for a lost run is no news.
        if let Err(error) = sessions.attempt(policy, |zk| claim.record(zk))
            && outcome != Outcome::Lost
        {
            let effect = if outcome.ended_unstarted() { "" } else { ", so it will show as lost" };
            warn!("could not record the run as {outcome}{effect}: {error}");
        }
    } else if claim.record_might_say_running()
        && let Err(error) = sessions.attempt(policy, |zk| give_back(zk, &claim.node, claim.run_id()))
    {
        step!("could not give the claim back: {error}");
    }
}

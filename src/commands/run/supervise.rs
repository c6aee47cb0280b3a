//! While the job runs: the lease goes to the guard, and a loss stops the job.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::acquire::Acquired;
use super::plan::Plan;
use super::result::{QUICK_CLEANUP, RunResult};
use crate::clock::Moment;
use crate::exit::{Exit, Status};
use crate::job::{Ending, Gone, Job, Stop};
use crate::lease::LONGER_SESSION;
use crate::lock::Loss;
use crate::schedule::Outcome;
use crate::zk::{Client, Descriptor, Error, Policy, Sessions};

/// Starts the job, and keeps the lock until it has ended.
pub fn run_job(
    sessions: &mut Sessions<Gone>,
    job: &mut Job,
    events: &[Descriptor],
    Acquired { mut hold, environment, cleanup_once_started }: Acquired,
    plan: &Plan,
) -> RunResult {
    let policy = Policy { events, on_event: &|| Err(Error::Interrupted), ..Policy::default() };
    let zk = &mut sessions.current(&policy);
    let cutoff = |zk: &Client| zk.lease().cutoff(plan.limits.kill_after);
    step!("acquired with token {}; starting the job", hold.token);
    if let Some(cleanup) = cleanup_once_started {
        job.set_cleanup(cleanup.to_json());
    }
    job.start(environment, cutoff(zk));
    let (mut first_loss, mut grace_ends) = (None, Moment::NEVER);
    let ending = loop {
        match hold.keep(zk) {
            // The lock is still ours, so the job has its grace and the heartbeats go on.
            Some(loss @ (Loss::Broken(_) | Loss::Unreserved(_))) => {
                grace_ends = grace_ends.min(Moment::now() + plan.limits.kill_after);
                job.stop(Stop::Broken);
                first_loss.get_or_insert(loss);
            }
            Some(loss) => {
                first_loss.get_or_insert(loss);
                break job.kill();
            }
            None => {}
        }
        job.extend(cutoff(zk));
        if let Some(ending) = job.poll() {
            break ending;
        }
    };
    step!("the job is over");
    if grace_ends.has_passed() {
        hold.announce_kill(zk);
    }
    conclude(ending, first_loss, &plan.locks[0].path)
}

/// Turns the job's ending into zklock's status and the run's outcome, and says why a job was stopped.
fn conclude(ending: Ending, loss: Option<Loss>, path: &str) -> RunResult {
    let (exit, outcome) = match ending {
        Ending::Finished(0) => (Exit::Code(0), Outcome::Succeeded),
        Ending::Finished(status) => (ExitStatus::from_raw(status).into(), Outcome::Failed),
        Ending::Stopped(Stop::MaxRuntime) => (Status::TimedOut.into(), Outcome::TimedOut),
        Ending::Stopped(Stop::GuardFailed) => (Status::System.into(), Outcome::Lost),
        Ending::Stopped(Stop::Broken) => (Status::Lost.into(), Outcome::Broken),
        Ending::Stopped(_) => (Status::Lost.into(), Outcome::Lost),
    };
    match ending {
        Ending::Finished(_) | Ending::Stopped(Stop::GuardFailed) => {}
        Ending::Stopped(Stop::MaxRuntime) => warn!("stopped the job on {path}: it ran past --max-runtime"),
        Ending::Stopped(Stop::GuardDied) => warn!("stopped the job on {path}: its guard was killed"),
        Ending::Stopped(Stop::LeaseRanOut) => warn!(
            "stopped the job on {path}: the lock was about to be lost, as its lease was not renewed in time: \
             zklock was suspended, or ZooKeeper is out of reach or has too many writes; {LONGER_SESSION}"
        ),
        Ending::Stopped(Stop::Starved(wait)) => warn!(
            "stopped the job on {path}: the lock was about to be lost, as its lease was not renewed in time: \
             zklock was starved of CPU time, and waited up to {wait:.1?} for its turn; unless ZooKeeper was out \
             of reach, raise the CPU limit or give zklock CAP_SYS_NICE"
        ),
        Ending::Stopped(Stop::Broken | Stop::LockGone) => {
            warn!("stopped the job on {path}: {}", loss.as_ref().map_or("the lock was lost".into(), Loss::to_string));
        }
    }
    let is_urgent = matches!(ending, Ending::Stopped(Stop::LeaseRanOut | Stop::Starved(_) | Stop::LockGone));
    let by = match loss {
        Some(Loss::Unreserved(owner)) if outcome == Outcome::Broken => {
            Some(format!("the end of reservation '{owner}'"))
        }
        Some(Loss::Broken(asker)) if outcome == Outcome::Broken => Some(asker.describe()),
        _ => None,
    };
    RunResult { exit: Ok(exit), outcome: Some(outcome), by, time_left: is_urgent.then_some(QUICK_CLEANUP) }
}

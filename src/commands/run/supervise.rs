//! While the job runs: the lease goes to the guard, and a loss stops the job.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::Conclusion;
use super::plan::Plan;
use crate::exit::{Exit, Status};
use crate::job::{Ending, Environment, Job, Stop};
use crate::lease::LONGER_SESSION;
use crate::lock::{Hold, Loss};
use crate::schedule::Outcome;
use crate::zk::Session;

pub fn until_end(
    session: &mut Session,
    job: &mut Job,
    mut hold: Hold,
    environment: Environment,
    plan: &Plan,
) -> Conclusion {
    let cutoff = |session: &Session| session.lease().cutoff(plan.limits.kill_after);
    step!("acquired with token {}; starting the job", hold.token);
    job.start(environment, cutoff(session));
    let mut first_loss = None;
    let ending = loop {
        match hold.keep(session) {
            // The lock is still ours, so the job has its grace and the heartbeats go on.
            Some(loss @ Loss::Broken(_)) => {
                job.stop(Stop::Broken);
                first_loss.get_or_insert(loss);
            }
            Some(loss) => {
                first_loss.get_or_insert(loss);
                break job.kill();
            }
            None => {}
        }
        job.extend(cutoff(session));
        if let Some(ending) = job.poll() {
            break ending;
        }
    };
    step!("the job is over");
    conclude(ending, first_loss, &plan.places[0].path)
}

fn conclude(ending: Ending, loss: Option<Loss>, path: &str) -> Conclusion {
    let why = match ending {
        Ending::Finished(status) => {
            let exit = Exit::from(ExitStatus::from_raw(status));
            let outcome = if exit == Exit::Code(0) { Outcome::Succeeded } else { Outcome::Failed };
            return Conclusion { exit, outcome: Some(outcome), is_urgent: false };
        }
        Ending::Stopped(Stop::MaxRuntime) => {
            warn!("stopped the job on {path}: it ran past --max-runtime");
            return Conclusion { exit: Status::TimedOut.into(), outcome: Some(Outcome::TimedOut), is_urgent: false };
        }
        Ending::Stopped(Stop::GuardFailed) => {
            return Conclusion { exit: Status::System.into(), outcome: Some(Outcome::Lost), is_urgent: false };
        }
        Ending::Stopped(Stop::GuardDied) => "its guard was killed".into(),
        Ending::Stopped(Stop::LeaseRanOut) => format!(
            "the lock was about to be lost, as its lease was not renewed in time: zklock was suspended, or \
             ZooKeeper is out of reach or has too many writes; {LONGER_SESSION}"
        ),
        Ending::Stopped(Stop::Broken | Stop::LockGone) => loss.as_ref().map_or("the lock was lost".into(), describe),
    };
    warn!("stopped the job on {path}: {why}");
    let is_urgent = matches!(ending, Ending::Stopped(Stop::LeaseRanOut | Stop::LockGone));
    Conclusion { exit: Status::Lost.into(), outcome: Some(Outcome::Lost), is_urgent }
}

pub fn describe(loss: &Loss) -> String {
    match loss {
        Loss::Broken(asker) => format!("the lock was broken by {}", asker.describe()),
        Loss::Deleted(node) => format!("the lock was lost, as {node} was deleted"),
        Loss::Session(error) => format!("the lock was lost, as {error}"),
    }
}

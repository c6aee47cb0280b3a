//! How a run ends.

use std::time::Duration;

use crate::exit::Exit;
use crate::schedule::Outcome;
use crate::zk::{self, Error};

/// The time left for recording and releasing when the user has asked for a quick end, or the link is known to be bad.
pub const QUICK_CLEANUP: Duration = Duration::from_millis(450);
/// The time left for that when ZooKeeper has just failed to answer: enough to send a request to a nearby server.
pub const LAST_CHANCE: Duration = Duration::from_millis(50);

/// A step's value, or how the run ends there. That need not be a failure: a skip and a reservation end it too.
pub type OrEnd<T> = Result<T, RunResult>;

pub struct RunResult {
    pub exit: zk::Result<Exit>,
    /// What the run's record is to say. With None, the job never started and the claim is given back.
    pub outcome: Option<Outcome>,
    /// Who broke or paused the run, for its record.
    pub by: Option<String>,
    /// How long recording and releasing may take, if that is less than usual.
    pub time_left: Option<Duration>,
}

impl RunResult {
    /// Makes the result of a run that ends at once, with nothing to record.
    pub fn without_job(exit: impl Into<Exit>) -> Self {
        Self { exit: Ok(exit.into()), outcome: None, by: None, time_left: Some(QUICK_CLEANUP) }
    }
}

/// Moves a ZooKeeper error to the outside, where `Sessions::attempt` can tell whether it calls for a new session.
pub fn split_off_error<T>(step: OrEnd<T>) -> zk::Result<OrEnd<T>> {
    if let Err(RunResult { exit: Err(error), .. }) = step { Err(error) } else { Ok(step) }
}

impl From<Error> for RunResult {
    fn from(error: Error) -> Self {
        let time_left = match error {
            Error::Signal(signal) => return Self::without_job(Exit::Signal(signal)),
            Error::Unreachable(_) => LAST_CHANCE,
            _ => QUICK_CLEANUP,
        };
        Self { exit: Err(error), outcome: None, by: None, time_left: Some(time_left) }
    }
}

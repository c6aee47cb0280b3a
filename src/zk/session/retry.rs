//! Repeating a step that a broken connection or an expired session has cut short.

use super::{Link, Session};
use crate::clock::Moment;
use crate::zk::dial::Dial;
use crate::zk::{Error, Result};

/// A server that can be reached, and ends this many tries in a row, will not take the next.
const MOST_SETBACKS: u32 = 20;

/// How often a step was cut short.
#[derive(Default)]
pub struct Setbacks {
    breaks: u32,
    expiries: u32,
}

impl Session {
    /// Repeats `work` until it gets through without a break, in a new session if need be.
    pub fn retry<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let mut setbacks = Setbacks::default();
        loop {
            match self.connect(Moment::NEVER).and_then(|_| work(self)) {
                Err(error @ (Error::Disconnected | Error::Expired)) => self.recover(&error, &mut setbacks)?,
                outcome => return outcome,
            }
            // With a deadline, as for a run's record, all the time is used.
            if self.deadline != Moment::NEVER {
                setbacks = Setbacks::default();
            }
        }
    }

    /// Gets ready to repeat a step after `Disconnected` or `Expired`.
    pub fn recover(&mut self, error: &Error, setbacks: &mut Setbacks) -> Result<()> {
        let count = if *error == Error::Expired { &mut setbacks.expiries } else { &mut setbacks.breaks };
        *count += 1;
        match (error, *count < MOST_SETBACKS) {
            (Error::Expired, true) => self.renew(),
            (Error::Expired, false) => return Err(Error::sessions_are_local()),
            (_, true) => {}
            (_, false) => {
                let causes = "as a server does if it is overloaded, or the request is larger than its jute.maxbuffer";
                return Err(Error::Unavailable(format!("ZooKeeper dropped a request {MOST_SETBACKS} times, {causes}")));
            }
        }
        Ok(())
    }

    /// Gives this session up, and starts to open another.
    fn renew(&mut self) {
        step!("opening a new session");
        self.set_link(Link::Dialling(Dial::new(self.settings.clone(), Moment::now(), None)));
        (self.granted, self.down_since, self.closing) = (None, Some(Moment::now()), false);
    }
}

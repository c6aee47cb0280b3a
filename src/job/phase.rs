//! The phases of a job, and the pure step from one to the next.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::limits::{Leftovers, Limits};
use super::message::{Ending, Stop};
use super::signals::STOP_SIGNALS;
use crate::clock::Moment;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The command runs, or waits at its gate. Once it has got TERM, nothing that it leaves is waited for.
    Running { got_term: bool },
    /// The command ended by itself, and has left processes.
    Leftovers { status: i32, since: Moment },
    /// Every process gets TERM, and KILL from `kill_at` on.
    Stopping { ending: Ending, kill_at: Moment },
    /// No process is left that must keep the lock.
    Ended(Ending),
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The command's own process was reaped, with this wait status.
    CommandEnded { status: i32, has_leftovers: bool },
    /// zklock got this signal, and the command has it too if it still runs.
    Signal(i32),
    /// The job must be stopped.
    Stop(Stop),
    /// No process is left, or only those that `--leftovers` lets go.
    NothingLeft,
}

impl Phase {
    /// Returns the phase that follows an event.
    pub fn step(self, event: Event, now: Moment, limits: Limits) -> Self {
        let stopping = |ending| Self::Stopping { ending, kill_at: now + limits.kill_after };
        match (self, event) {
            (Self::Running { .. }, Event::Signal(libc::SIGTERM)) => Self::Running { got_term: true },
            (Self::Running { got_term }, Event::CommandEnded { status, has_leftovers }) => {
                let was_killed = ExitStatus::from_raw(status).signal().is_some_and(|by| STOP_SIGNALS.contains(&by));
                if !has_leftovers {
                    Self::Ended(Ending::Finished(status))
                } else if limits.leftovers == Leftovers::Kill || was_killed {
                    stopping(Ending::Finished(status))
                } else if got_term {
                    stopping(Ending::Finished(status).cut_short_by(libc::SIGTERM))
                } else {
                    Self::Leftovers { status, since: now }
                }
            }
            (Self::Leftovers { status, .. }, Event::Signal(signal)) if STOP_SIGNALS.contains(&signal) => {
                stopping(Ending::Finished(status).cut_short_by(signal))
            }
            (Self::Leftovers { status, .. }, Event::NothingLeft) => Self::Ended(Ending::Finished(status)),
            (Self::Running { .. } | Self::Leftovers { .. }, Event::Stop(why)) => {
                stopping(Ending::Stopped(why)).step(event, now, limits)
            }
            // The first reason for a stop is the one that is reported.
            (Self::Stopping { ending, kill_at }, Event::Stop(why)) => Self::Stopping {
                ending: if let Ending::Stopped(_) = ending { ending } else { Ending::Stopped(why) },
                kill_at: if why == Stop::LockGone { kill_at.min(now) } else { kill_at },
            },
            (Self::Stopping { ending, .. }, Event::NothingLeft) => Self::Ended(ending),
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests;

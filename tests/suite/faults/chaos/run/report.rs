//! What was seen of one run, and whether the faults that it met allow it to stop.

use std::fmt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::faults::chaos::ensemble_faults::Window;
use crate::faults::chaos::fault::{Fault, Kind, LONG_SESSION};
use crate::faults::chaos::workload::Firing;

pub struct Report {
    pub options: String,
    pub firing: Option<Firing>,
    /// The job exits with this code if it runs to its end.
    pub exit_code_of_job: i32,
    pub session: Duration,

    /// These faults hit this run alone.
    pub own_faults: Vec<Fault>,
    /// The ensemble had these faults during the run.
    pub windows: Vec<Window>,

    pub launched_at: Timestamp,
    pub ended_at: Timestamp,
    /// The outermost job was first seen at this time, with the token and the slot below.
    pub started: Option<Instant>,
    pub token: Option<i64>,
    pub slot: Option<String>,
    /// The outermost job reached the end of its work.
    pub has_finished: bool,
    /// The outermost job, or one nested in it, started and did not reach the end of its work.
    pub has_unfinished_job: bool,

    pub stderr: String,
    /// This is None if the run was stuck.
    pub status: Option<ExitStatus>,
}

/// This says what a run was exposed to. It rests on the test's own records, never on zklock's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    NoFault,
    SurvivableFault,
    /// The run was killed, stopped or cut off on purpose, or had a short session so that it could lose it.
    PickedToStop,
    /// The outages that the run met add up to over a third of its session timeout.
    LongOutage,
}

impl Report {
    pub fn exposure(&self) -> Exposure {
        let silences = self.own_faults.iter().filter(|fault| fault.kind == Kind::BriefSilence);
        let outages = silences.map(|fault| fault.duration).chain(self.windows.iter().map(|window| window.duration));
        // On a busy machine, scheduling delays alone can cost a short session its lease.
        if self.session < LONG_SESSION || self.met(|kind| !kind.is_survivable()) {
            Exposure::PickedToStop
        } else if self.own_faults.is_empty() && self.windows.is_empty() {
            Exposure::NoFault
        // The manual promises just under a half. The rest is left for reconnecting on a busy machine.
        } else if outages.sum::<Duration>() <= self.session / 3 || self.only_held_through_slow_disk() {
            Exposure::SurvivableFault
        } else {
            Exposure::LongOutage
        }
    }

    /// Tells whether the run had no excuse to stop.
    pub fn must_survive(&self) -> bool {
        matches!(self.exposure(), Exposure::NoFault | Exposure::SurvivableFault)
    }

    /// Tells whether one of the run's own faults was of such a kind.
    pub fn met(&self, is_such: impl Fn(Kind) -> bool) -> bool {
        self.own_faults.iter().any(|fault| is_such(fault.kind))
    }

    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// Tells whether the job did all its work and exited 0, whatever zklock made of that.
    pub fn job_succeeded(&self) -> bool {
        self.has_finished && self.exit_code_of_job == 0
    }

    /// A holder keeps its lease on a slow disk for any length of time. A waiter may fail to earn one.
    fn only_held_through_slow_disk(&self) -> bool {
        let [window] = self.windows[..] else { return false };
        let was_holding = self.started.is_some_and(|started| started < window.start);
        window.kind == Kind::SlowDisk && was_holding && self.own_faults.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = self.status.map_or("still running".into(), |status| status.to_string());
        let job = match (self.started, self.has_finished) {
            (None, _) => "did not start",
            (_, false) => "did not finish",
            (_, true) => "finished",
        };
        let windows: Vec<_> = self.windows.iter().map(|window| (window.kind, window.duration)).collect();
        write!(f, "zklock run {} from {:.3} to {:.3}: ", self.options, self.launched_at, self.ended_at)?;
        write!(f, "{status}; the job {job}; session of {:?}; ", self.session)?;
        write!(f, "met {:.1?} and {windows:.1?}; said {:?}", self.own_faults, self.stderr)
    }
}

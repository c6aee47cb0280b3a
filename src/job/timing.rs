//! When the guard must stop a job that has started, and what it does to be on time.

use std::time::Duration;

use nix::unistd::Pid;

use super::lateness::Lateness;
use super::message::Stop;
use crate::clock::Moment;
use crate::lease::Cutoff;
use crate::sys::{priority, proc};

/// The least time between two wake-ups that only measure lateness. A shorter job pays for none.
const MIN_SAMPLE_GAP: Duration = Duration::from_millis(50);

pub struct Timing {
    /// The cutoff as zklock last sent it.
    pub cutoff: Cutoff,
    runtime_ends: Moment,
    started: Moment,
    has_priority: bool,
    is_protected: bool,
    /// The lateness of the guard, and of zklock.
    ours: Lateness,
    wrappers: Lateness,
}

impl Timing {
    pub fn start(cutoff: Cutoff, max_runtime: Option<Duration>, has_priority: bool) -> Self {
        let now = Moment::now();
        let runtime_ends = max_runtime.map_or(Moment::NEVER, |span| now + span);
        let (ours, wrappers) = (Lateness::since(now), Lateness::since(now));
        Self { cutoff, runtime_ends, started: now, has_priority, is_protected: false, ours, wrappers }
    }

    /// Measures lateness. The first time, it also protects the guard and zklock in the ways that cost time.
    pub fn sample(&mut self, wrapper: Pid) {
        let now = Moment::now();
        if now < self.started + MIN_SAMPLE_GAP || Pid::parent() != wrapper {
            return;
        }
        if !std::mem::replace(&mut self.is_protected, true) {
            priority::raise_session();
            [Pid::this(), wrapper].into_iter().for_each(priority::protect_from_oom);
        }
        for (lateness, pid) in [(&mut self.ours, Pid::this()), (&mut self.wrappers, wrapper)] {
            proc::time_waited_for_cpu(pid).inspect(|&total| lateness.record(total, now, self.cutoff));
        }
    }

    /// Returns the reason to stop the job, if its time has come.
    pub fn due(&self) -> Option<Stop> {
        if !self.early_cutoff().term_at.has_passed() {
            return self.runtime_ends.has_passed().then_some(Stop::MaxRuntime);
        }
        let starvation = self.ours.starvation(self.cutoff).max(self.wrappers.starvation(self.cutoff));
        Some(starvation.map_or(Stop::LeaseRanOut, Stop::Starved))
    }

    /// Returns when to wake next. That is well before the cutoff, to learn in time how late a wake-up comes.
    pub fn next_check(&self) -> Moment {
        let (now, term_at) = (Moment::now(), self.early_cutoff().term_at);
        let gap = if self.is_protected { MIN_SAMPLE_GAP.max((term_at - now) / 12) } else { MIN_SAMPLE_GAP };
        (now + gap).min(term_at).min(self.runtime_ends)
    }

    /// Returns the cutoff, brought forward to allow for the guard's lateness.
    pub fn early_cutoff(&self) -> Cutoff {
        self.ours.bring_forward(self.cutoff, self.has_priority)
    }
}

//! Injects a fault into one run.

use std::time::Duration;

use harness::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
use harness::{Proxy, children_of, is_alive, send};

use super::Run;
use crate::faults::chaos::fault::{Fault, Kind};

/// After KILL or TERM the job is not let end for this long. That is longer than a short session and its expiry,
/// so a job that wrongly survives meets its successor.
const HOLD_AFTER_SIGNAL: Duration = Duration::from_secs(5);

impl Run<'_> {
    /// Waits for the fault's moment, injects it, and ends it again. Returns false if there was nothing to hit.
    pub(super) fn inject(&self, fault: Fault) -> bool {
        // Its trap was set before the launch, and the links count what they drop.
        if fault.kind == Kind::DropReply {
            return false;
        }
        let Some(guard) = self.await_moment(fault) else { return false };
        let zklock = &self.zklock;
        match fault.kind {
            Kind::KillZklock => zklock.signal(SIGKILL),
            Kind::KillGuard => send(guard, SIGKILL),
            Kind::KillGroup => zklock.signal_group(SIGKILL),
            Kind::TermZklock | Kind::TermDuringLeftovers => zklock.signal(SIGTERM),
            Kind::StopZklock => zklock.signal(SIGSTOP),
            Kind::StopGuard => send(guard, SIGSTOP),
            Kind::StopGroup => zklock.signal_group(SIGSTOP),
            Kind::SilenceLink | Kind::BriefSilence => self.links.iter().for_each(Proxy::silence),
            Kind::EndReservation => match &self.workload.reservation {
                Some(reservation) => reservation.end_early(self.world),
                None => return false,
            },
            // The job makes its own load.
            Kind::CpuLimit => {}
            other => unreachable!("{other:?} is not injected into a run"),
        }
        match fault.kind {
            // This job may ignore TERM, and then runs to its end.
            Kind::TermZklock => self.watch_for(fault.duration / 4, || self.is_over()),
            kind if kind.is_kill() || kind.is_term() => self.watch_for(HOLD_AFTER_SIGNAL, || self.is_over()),
            Kind::EndReservation => self.watch_for(HOLD_AFTER_SIGNAL, || self.is_over()),
            // Waking the guard is up to zklock.
            Kind::StopGuard => self.watch_for(fault.duration / 4, || false),
            Kind::CpuLimit => self.watch_for(fault.duration, || self.is_over()),
            Kind::SilenceLink | Kind::BriefSilence => {
                self.watch_cut_off(fault.duration);
                self.links.iter().for_each(Proxy::resume);
            }
            _ => {
                self.watch_cut_off(fault.duration);
                zklock.signal_group(SIGCONT);
            }
        }
        true
    }

    /// Waits until the fault is due, and returns the guard's pid. Returns None if the run ended first.
    fn await_moment(&self, fault: Fault) -> Option<u32> {
        // zklock forks no other child, and adopts none while its guard lives.
        let guard = || children_of(self.zklock.pid()).first().copied();
        let job = self.job();
        let is_due = || match (fault.delay, fault.kind) {
            (Some(delay), _) => self.launched.elapsed() >= delay && guard().is_some(),
            (None, Kind::TermDuringLeftovers) => job.probe.pid().is_some_and(|command| !is_alive(command)),
            (None, _) => job.started().is_some(),
        };
        self.watch_until(|| is_due() || !self.zklock.is_running());
        guard().filter(|_| fault.delay.is_some() || job.probe.is_alive())
    }

    /// Watches a run that cannot release its lock, so that a takeover in this time is one by expiry.
    fn watch_cut_off(&self, duration: Duration) {
        self.job().set_cut_off(self.job().probe.is_alive());
        self.watch_for(duration, || false);
        self.job().set_cut_off(false);
    }
}

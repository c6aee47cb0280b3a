//! The guard: the job's parent, in a session of its own, with one loop and one timer.
//!
//! It never blocks on anything but that loop, and writes nothing to stderr.

use std::ffi::CStr;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use nix::poll::PollTimeout;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{SigEvent, SigSet, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{Pid, getpgid, getpgrp, getsid, setsid};

use super::message::{Channel, Ending, Order, Received, Report, Stop};
use super::signals::{ENDING, Signals, await_readable};
use super::spawn::{self, Gate};
use super::{Command, Leftovers, Limits, enclosing, tree};
use crate::clock::Moment;
use crate::lease::Cutoff;
use crate::sys::process::{Reaped, reap};
use crate::sys::{self, proc};

/// Killing zklock by name or by command line must miss the guard.
pub const NAME: &CStr = c"lease-guard";

/// A daemon gets this long to call `setsid` before it is named as a leftover.
const QUIET_WAIT: Duration = Duration::from_millis(250);

struct Guard<'a> {
    wrapper: &'a mut Channel<Report, Order>,
    bequest: Option<String>,
    limits: Limits,
    callers_group: Pid,
    callers_session: Pid,

    command: Pid,
    gate: Option<Gate>,
    /// How and when the command ended.
    ended: Option<(ExitStatus, Moment)>,

    cutoff: Cutoff,
    runtime_ends: Moment,
    /// The job was told to end, so what its command leaves is not waited for.
    told_to_end: bool,
    stopped: Option<Stop>,
    /// When TERM's grace ends, once it has been sent.
    grace_ends: Option<Moment>,

    named_leftovers: bool,
    named_unkillable: bool,
}

/// Runs until zklock dismisses it with KILL. Returns only if zklock died, once the job is gone too,
/// with what zklock bequeathed.
pub fn run(
    wrapper: &mut Channel<Report, Order>,
    command: &Command,
    limits: Limits,
    mask: SigSet,
) -> Result<Option<String>> {
    let signals = Signals::block(SigSet::all())?;
    sys::process::rename(NAME)?;
    set_child_subreaper(true)?;
    let (callers_group, callers_session) = (getpgrp(), getsid(None)?);
    // The job stays in the caller's group, for the terminal. We leave it, to survive its KILL or STOP.
    let (command, gate) = spawn::behind_gate(command, mask)?;
    setsid()?;
    // SIGCONT, so that the timer wakes even a guard that was stopped.
    let wake = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGCONT, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_BOOTTIME, wake)?;

    let mut guard = Guard {
        wrapper,
        bequest: None,
        limits,
        callers_group,
        callers_session,
        command,
        gate: Some(gate),
        ended: None,
        cutoff: Cutoff { term_at: Moment::NEVER, kill_at: Moment::NEVER },
        runtime_ends: Moment::NEVER,
        told_to_end: false,
        stopped: None,
        grace_ends: None,
        named_leftovers: false,
        named_unkillable: false,
    };
    let ending = guard.supervise(&signals, &mut timer)?;
    guard.wrapper.send(&Report::Ended(ending));
    drop(timer);
    while !guard.wrapper.is_closed {
        await_readable(&[guard.wrapper.as_fd()], PollTimeout::NONE);
        while let Some(order) = guard.wrapper.receive() {
            if let Order::Bequeath(bequest) = order {
                guard.bequest = Some(bequest);
            }
        }
    }
    Ok(guard.bequest)
}

impl Guard<'_> {
    fn supervise(&mut self, signals: &Signals, timer: &mut Timer) -> Result<Ending> {
        let mut again = Moment::NEVER;
        loop {
            // The timeout repeats the timer, which libfaketime and the like would shift.
            let timeout = PollTimeout::try_from(again - Moment::now() + Duration::from_millis(1));
            let watched = [signals.as_fd(), self.wrapper.as_fd()];
            await_readable(
                &watched[..if self.wrapper.is_closed { 1 } else { 2 }],
                timeout.unwrap_or(PollTimeout::NONE),
            );
            while signals.next().is_some() {}

            let is_empty = self.reap();
            while let Some(order) = self.wrapper.receive() {
                match order {
                    Order::Bequeath(bequest) => self.bequest = Some(bequest),
                    _ if is_empty => {}
                    Order::Start(environment, cutoff) => {
                        self.cutoff = cutoff;
                        self.runtime_ends = self.limits.max_runtime.map_or(Moment::NEVER, |span| Moment::now() + span);
                        arm(timer, cutoff.term_at.min(self.runtime_ends))?;
                        if let Some(gate) = self.gate.take().filter(|_| !cutoff.term_at.has_passed()) {
                            gate.open(&environment);
                        }
                    }
                    Order::Extend(cutoff) => self.cutoff = cutoff,
                    Order::Signal(received) => self.forward(received),
                    Order::Stop(why) => self.stop(why),
                }
            }
            let Some(next) = (!is_empty).then(|| self.act()).flatten() else { return Ok(self.ending()) };
            again = next;
            arm(timer, again)?;
        }
    }

    /// Whether no process is left.
    fn reap(&mut self) -> bool {
        loop {
            match reap(None) {
                Reaped::Child(pid, status) if pid == self.command && self.ended.is_none() => {
                    self.ended = Some((status, Moment::now()));
                    self.told_to_end |= status.signal().is_some_and(|signal| ENDING.contains(&signal));
                }
                Reaped::Child(..) => {}
                Reaped::NoneYet => return false,
                Reaped::NoChildren => return true,
            }
        }
    }

    fn ending(&self) -> Ending {
        match (self.stopped, self.ended) {
            (None, Some((status, _))) => Ending::Finished(status.into_raw()),
            (why, _) => Ending::Stopped(why.unwrap_or(Stop::GuardDied)),
        }
    }

    fn forward(&mut self, Received { signal, from_terminal }: Received) {
        if self.ended.is_some() {
            self.told_to_end |= ENDING.contains(&signal);
        } else if !from_terminal || getpgid(Some(self.command)) != Ok(self.callers_group) {
            // A job may take HUP or INT as a mere event, but not TERM.
            self.told_to_end |= signal == libc::SIGTERM;
            let _ = sys::signal::send(self.command, signal);
        }
    }

    fn stop(&mut self, why: Stop) {
        self.stopped.get_or_insert(why);
        if why == Stop::LockGone {
            self.grace_ends = Some(self.grace_ends.unwrap_or(Moment::NEVER).min(Moment::now()));
        }
    }

    /// Does what is due, and returns when to look again. None if the remaining processes may go.
    fn act(&mut self) -> Option<Moment> {
        if self.wrapper.is_closed {
            self.stop(Stop::LockGone);
        }
        let now = Moment::now();
        if self.cutoff.term_at <= now {
            self.stop(Stop::LeaseRanOut);
        } else if self.runtime_ends <= now {
            self.stop(Stop::MaxRuntime);
        }
        let kills_leftovers = self.told_to_end || self.limits.leftovers == Leftovers::Kill;
        if self.stopped.is_some() || (self.ended.is_some() && kills_leftovers) {
            return Some(self.end_tree(now));
        }
        let due = self.cutoff.term_at.min(self.runtime_ends);
        match self.ended {
            None => Some(due),
            Some((_, since)) => self.await_leftovers(now - since).map(|pause| due.min(now + pause)),
        }
    }

    fn end_tree(&mut self, now: Moment) -> Moment {
        let children = proc::children(Pid::this());
        let first_time = self.grace_ends.is_none();
        let kill_at = self.cutoff.kill_at.min(*self.grace_ends.get_or_insert(now + self.limits.kill_after));
        if now < kill_at {
            if first_time {
                tree::send_to_all(children, &[tree::Signal::TERM, tree::Signal::CONT]);
            }
            return kill_at;
        }
        let unkillable = tree::send_to_all(children, &[tree::Signal::KILL]);
        if !unkillable.is_empty() && !std::mem::replace(&mut self.named_unkillable, true) {
            self.wrapper.send(&Report::CannotKill(tree::names(unkillable)));
        }
        Moment::now() + pause_after(now - kill_at)
    }

    /// How long to wait before looking again, since nothing announces a `setsid`. None if nothing
    /// is left to wait for.
    fn await_leftovers(&mut self, waited: Duration) -> Option<Duration> {
        let (leftovers, callers_session) = (self.limits.leftovers, self.callers_session);
        let awaited =
            || tree::living().filter(move |process| leftovers != Leftovers::Wait || process.session == callers_session);
        // A process that forks and exits during a look hides its child from it, but changes the tree.
        let pids = || tree::living().map(|process| process.pid).collect::<Vec<_>>();
        let are_only_daemons = || {
            let (children, before) = (proc::children(Pid::this()), pids());
            awaited().next().is_none() && before == pids() && children == proc::children(Pid::this())
        };
        let may_go = match leftovers {
            Leftovers::Wait => awaited().next().is_none() && are_only_daemons(),
            _ => leftovers == Leftovers::Detach,
        };
        if may_go {
            return (!enclosing::close_to_joiners()).then_some(pause_after(waited));
        }
        if waited >= QUIET_WAIT && !self.named_leftovers && awaited().next().is_some() {
            self.named_leftovers = true;
            self.wrapper.send(&Report::WaitingFor(tree::names(awaited())));
        }
        Some(pause_after(waited))
    }
}

/// Looks get rarer the longer something has gone on.
fn pause_after(span: Duration) -> Duration {
    (span / 4).clamp(Duration::from_millis(5), Duration::from_secs(1))
}

/// The timer repeats, in case the guard is stopped again before it has acted. Linux arms it anew only when
/// its signal is read, and a STOP before that discards the signal.
fn arm(timer: &mut Timer, at: Moment) -> nix::Result<()> {
    let expiration = Expiration::IntervalDelayed(at.0.into(), Duration::from_millis(20).into());
    timer.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)
}

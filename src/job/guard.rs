//! The guard: the job's parent, in a session of its own, with one loop and one timer.
//!
//! It never blocks on anything but that loop, and writes nothing to stderr.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::Result;
use nix::poll::PollTimeout;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{SigEvent, SigSet, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{Pid, getpgid, getpgrp, getsid, setsid};

use super::command::Command;
use super::limits::{Leftovers, Limits};
use super::message::{Channel, Ending, Environment, FromGuard, Received, Stop, ToGuard};
use super::phase::{Event, Phase};
use super::signals::{Signals, await_readable};
use super::spawn::{self, Gate};
use super::timing::Timing;
use super::tree::{self, GUARD_NAME};
use super::{daemon, enclosing};
use crate::clock::Moment;
use crate::sys::process::{Reaped, reap};
use crate::sys::{self, cgroup, priority, proc};

/// A daemon gets this long to call `setsid` before it is named as a leftover.
const QUIET_WAIT: Duration = Duration::from_millis(250);

struct Guard<'a> {
    wrapper: &'a mut Channel<FromGuard, ToGuard>,
    wrapper_pid: Pid,
    cleanup: Option<String>,
    limits: Limits,
    has_priority: bool,
    has_cpu_limit: bool,
    callers_group: Pid,
    callers_session: Pid,
    /// The command's own process, until it is reaped.
    command: Option<Pid>,
    /// The job's variables, from the order to start until the command has them.
    start: Option<Environment>,
    phase: Phase,
    /// When the job must be stopped; None until it is started.
    timing: Option<Timing>,
    killer: tree::Killer,
    has_announced_leftovers: bool,
    has_named_leftovers: bool,
}

/// Guards the job until zklock kills it. If zklock dies instead, this ends the job and
/// returns the cleanup that zklock last set.
pub fn run(
    wrapper: &mut Channel<FromGuard, ToGuard>,
    command: &Command,
    limits: Limits,
    callers_mask: SigSet,
) -> Result<Option<String>> {
    let signals = Signals::block(SigSet::all())?;
    sys::process::rename(GUARD_NAME)?;
    set_child_subreaper(true)?;
    let (callers_group, callers_session) = (getpgrp(), getsid(None)?);
    // The job stays in the caller's group, for the terminal. We leave it, to survive its KILL or STOP.
    let (command, gate) = spawn::behind_gate(command, callers_mask)?;
    setsid()?;
    let has_priority = priority::raise();
    // SIGCONT, so that the timer wakes even a guard that was stopped.
    let wake = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGCONT, si_value: 0 });

    let mut guard = Guard {
        wrapper,
        wrapper_pid: Pid::parent(),
        cleanup: None,
        limits,
        has_priority,
        has_cpu_limit: cgroup::cpu_limit().is_some(),
        callers_group,
        callers_session,
        command: Some(command),
        start: None,
        phase: Phase::Running { got_term: false },
        timing: None,
        killer: tree::Killer::default(),
        has_announced_leftovers: false,
        has_named_leftovers: false,
    };
    let ending = guard.supervise(&signals, gate, Timer::new(ClockId::CLOCK_BOOTTIME, wake)?)?;
    guard.wrapper.send(&FromGuard::Ended(ending));
    while let Some(message) = guard.wrapper.wait() {
        guard.handle(message);
    }
    Ok(guard.cleanup)
}

impl Guard<'_> {
    /// Turns all that happens into events, and does what each phase asks for, until the job has ended.
    fn supervise(&mut self, signals: &Signals, gate: Gate, mut timer: Timer) -> Result<Ending> {
        let (mut gate, mut wake_at) = (Some(gate), Moment::NEVER);
        loop {
            // The timeout repeats the timer, which libfaketime and the like would shift.
            let timeout = PollTimeout::try_from(wake_at - Moment::now() + Duration::from_millis(1));
            let watched = [signals.descriptor.as_fd(), self.wrapper.socket.as_fd()];
            await_readable(&watched[..2 - usize::from(self.wrapper.is_closed)], timeout.unwrap_or(PollTimeout::NONE));
            while signals.next().is_some() {}
            self.reap_children();
            while let Some(message) = self.wrapper.receive() {
                self.handle(message);
            }
            if let Some(why) = self.reason_to_stop() {
                self.step(Event::Stop(why));
            }
            let next_check = self.timing.as_ref().map_or(Moment::NEVER, Timing::next_check);
            wake_at = match self.phase {
                Phase::Running { .. } => next_check,
                Phase::Leftovers { since, .. } => self.check_leftovers(since).min(next_check),
                Phase::Stopping { kill_at, .. } => self.signal_tree(kill_at),
                Phase::Ended(ending) => return Ok(ending),
            };
            // The timer repeats, in case the guard is stopped again before it has acted. Linux arms it anew
            // only when its signal is read, and a STOP before that discards the signal.
            let expiration = Expiration::IntervalDelayed(wake_at.0.into(), Duration::from_millis(20).into());
            timer.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
            // The command starts only once the timer is set, and never if the job is being stopped.
            if let Some(environment) = self.start.take() {
                gate.take()
                    .filter(|_| matches!(self.phase, Phase::Running { .. }))
                    .inspect(|gate| gate.send(&environment));
            }
        }
    }

    fn step(&mut self, event: Event) {
        self.phase = self.phase.step(event, Moment::now(), self.limits);
    }

    fn reap_children(&mut self) {
        let mut command_status = None;
        let has_leftovers = loop {
            match reap(None) {
                Reaped::Child(pid, status) if self.command == Some(pid) => command_status = Some(status.into_raw()),
                Reaped::Child(..) => {}
                Reaped::NoneYet => break true,
                Reaped::NoChildren => break false,
            }
        };
        if let Some(status) = command_status {
            self.command = None;
            self.step(Event::CommandEnded { status, has_leftovers });
        }
        if !has_leftovers {
            self.step(Event::NothingLeft);
        }
    }

    fn handle(&mut self, message: ToGuard) {
        match message {
            ToGuard::SetCleanup(cleanup) => self.cleanup = Some(cleanup),
            ToGuard::Start(environment, cutoff) => {
                if self.has_cpu_limit {
                    self.has_priority = [Pid::this(), self.wrapper_pid].into_iter().all(priority::make_real_time);
                }
                self.timing = Some(Timing::start(cutoff, self.limits.max_runtime, self.has_priority));
                self.start = Some(environment);
            }
            ToGuard::Extend(cutoff) => self.timing.iter_mut().for_each(|timing| timing.cutoff = cutoff),
            ToGuard::Signal(Received { signal, from_terminal }) => {
                // The terminal has already sent it to a command that is still in the caller's group.
                let has_it = |&command: &Pid| from_terminal && getpgid(Some(command)) == Ok(self.callers_group);
                self.command.filter(|command| !has_it(command)).map(|command| sys::signal::send(command, signal));
                self.step(Event::Signal(signal));
            }
            ToGuard::Stop(why) => self.step(Event::Stop(why)),
        }
    }

    fn reason_to_stop(&mut self) -> Option<Stop> {
        if self.wrapper.is_closed {
            return Some(Stop::LockGone);
        }
        let timing = self.timing.as_mut().filter(|_| !matches!(self.phase, Phase::Ended(_)))?;
        timing.sample(self.wrapper_pid);
        timing.due()
    }

    /// Sends TERM or KILL to the job's processes, and returns when to do so again.
    fn signal_tree(&mut self, kill_at: Moment) -> Moment {
        let report = |warning| self.wrapper.send(&FromGuard::Warning(warning));
        let lease_kill_at = self.timing.as_ref().map_or(Moment::NEVER, |timing| timing.early_cutoff().kill_at);
        // Without /proc, only the command's own process is known.
        let children = proc::own_children().unwrap_or_else(|_| self.command.into_iter().collect());
        self.killer.signal(children, kill_at, lease_kill_at, report)
    }

    /// Ends the job if its leftovers may go. It returns when to check again, since nothing announces a `setsid`.
    fn check_leftovers(&mut self, since: Moment) -> Moment {
        let (leftovers, callers_session, waited) = (self.limits.leftovers, self.callers_session, Moment::now() - since);
        let awaited = || {
            tree::living()
                .filter(move |process| leftovers != Leftovers::Wait || daemon::is_background(process, callers_session))
        };
        let may_go = match leftovers {
            Leftovers::Wait => awaited().next().is_none() && tree::is_unchanged_while(|| awaited().next().is_none()),
            _ => leftovers == Leftovers::Detach,
        };
        if may_go && enclosing::close_to_nested_runs() {
            self.step(Event::NothingLeft);
            return Moment::now();
        }
        if !std::mem::replace(&mut self.has_announced_leftovers, true) {
            self.wrapper.send(&FromGuard::AwaitingLeftovers);
        }
        if !may_go && waited >= QUIET_WAIT && !self.has_named_leftovers && awaited().next().is_some() {
            self.has_named_leftovers = true;
            let warning = format!("keeping the lock for what the job left running: {}", tree::names(awaited()));
            self.wrapper.send(&FromGuard::Warning(warning));
        }
        Moment::now() + tree::pause_after(waited)
    }
}

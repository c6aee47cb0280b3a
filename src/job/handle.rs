//! zklock's side of the guard.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use nix::poll::PollTimeout;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::wait::waitpid;
use nix::unistd::{self, Pid};

use super::enclosing::EnclosingJob;
use super::message::{Channel, Ending, Environment, Order, Report, Stop, channel};
use super::signals::{Signals, await_readable};
use super::{Command, Limits, guard, tree};
use crate::exit::Status;
use crate::lease::Cutoff;
use crate::sys::process::{Reaped, reap};
use crate::sys::{self, proc};

/// Proof that the job has ended, as `Ending` means it, or never started. Release takes one.
pub struct Gone(());

pub struct Job {
    signals: Signals,
    channel: Channel<Order, Report>,
    /// None once reaped.
    guard: Option<Pid>,
    /// Children that the caller left us, such as the logger in `2> >(logger)`.
    not_ours: Vec<Pid>,
    enclosing: Vec<EnclosingJob>,
    /// What the guard was last told; None until the start.
    cutoff: Option<Cutoff>,
    ending: Option<Ending>,
}

impl Job {
    /// Forks the guard, so no thread may exist yet. If zklock dies, the guard kills the job and then
    /// calls `clean_up` with what was last bequeathed.
    pub fn prepare(command: &Command, limits: Limits, clean_up: impl FnOnce(&str)) -> Result<Self> {
        let not_ours = proc::own_children().context("cannot follow a job's processes without Linux's /proc")?;
        let enclosing = EnclosingJob::all();
        let signals = Signals::for_wrapper()?;
        set_child_subreaper(true)?;
        let (callers_mask, outer_jobs) = (signals.callers_mask, &enclosing);
        let (ours, mut theirs) = channel()?;
        let be_guard = move || match guard::run(&mut theirs, command, limits, callers_mask) {
            Ok(bequest) => {
                close_standard_streams();
                outer_jobs.iter().for_each(EnclosingJob::leave);
                bequest.as_deref().map(clean_up);
                Status::Success as i32
            }
            Err(error) => {
                theirs.send(&Report::Failed(format!("cannot guard the job: {error}")));
                Status::System as i32
            }
        };
        let (guard, channel) = sys::process::fork(ours, be_guard).context("cannot start the guard")?;
        Ok(Self { signals, channel, guard: Some(guard), not_ours, enclosing, cutoff: None, ending: None })
    }

    /// These become readable when `poll`, or `fatal_signal` before the start, has work to do.
    pub fn events(&self) -> [BorrowedFd<'_>; 2] {
        [self.signals.as_fd(), self.channel.as_fd()]
    }

    pub fn bequeath(&self, bequest: String) {
        self.channel.send(&Order::Bequeath(bequest));
    }

    /// The identities of the zklock processes whose jobs we descend from, innermost first.
    pub fn enclosing_wrappers(&self) -> Vec<String> {
        self.enclosing.iter().map(|outer| outer.wrapper_identity.clone()).collect()
    }

    /// Makes that wrapper's job last as long as ours. False if it has already ended.
    pub fn keep_enclosing_alive(&self, wrapper: &str) -> bool {
        self.enclosing.iter().any(|outer| outer.wrapper_identity == wrapper && outer.join())
    }

    /// Before the start: a signal that zklock should die of.
    pub fn fatal_signal(&mut self) -> Result<Option<i32>> {
        while let Some(received) = self.signals.next() {
            if self.signals.is_fatal(received.signal) {
                return Ok(Some(received.signal));
            }
            self.wake_guard();
        }
        match self.channel.receive() {
            None if !self.channel.is_closed => Ok(None),
            Some(Report::Failed(why)) => Err(Status::System.because(why)),
            _ => Err(Status::Lost.because("the guard was killed; the job did not run")),
        }
    }

    pub fn start(&mut self, environment: Environment, cutoff: Cutoff) {
        self.cutoff = Some(cutoff);
        self.channel.send(&Order::Start(environment, cutoff));
    }

    pub fn extend(&mut self, cutoff: Cutoff) {
        if self.cutoff.replace(cutoff) != Some(cutoff) {
            self.channel.send(&Order::Extend(cutoff));
        }
    }

    pub fn stop(&self, why: Stop) {
        self.channel.send(&Order::Stop(why));
    }

    /// Forwards signals and reads the guard's reports, without waiting.
    pub fn poll(&mut self) -> Option<Ending> {
        while let Some(received) = self.signals.next() {
            match received.signal {
                libc::SIGCHLD => self.wake_guard(),
                _ => self.channel.send(&Order::Signal(received)),
            }
        }
        while let Some(report) = self.channel.receive() {
            match report {
                Report::WaitingFor(names) => warn!("keeping the lock for what the job left running: {names}"),
                Report::CannotKill(names) => warn_unkillable(&names),
                Report::Ended(ending) => self.ending = Some(ending),
                Report::Failed(why) => {
                    self.kill_descendants();
                    warn!("{why}");
                    self.ending = Some(Ending::Stopped(Stop::GuardFailed));
                }
            }
        }
        if self.channel.is_closed && self.ending.is_none() {
            self.kill_descendants();
            self.ending = Some(Ending::Stopped(Stop::GuardDied));
        }
        self.ending
    }

    /// Kills the job if it still runs, and waits for its end.
    pub fn kill(&mut self) -> Ending {
        self.stop(Stop::LockGone);
        loop {
            if let Some(ending) = self.poll() {
                return ending;
            }
            await_readable(&self.events(), PollTimeout::NONE);
        }
    }

    pub fn ensure_gone(&mut self) -> Gone {
        if self.cutoff.is_some() && self.ending.is_none() {
            self.kill();
        }
        Gone(())
    }

    /// Ends the guard. Until then, it would clean up after zklock's death.
    pub fn dismiss(&self, _: &Gone) {
        self.signal_guard(libc::SIGKILL);
    }

    /// SIGCHLD may mean that someone stopped the guard.
    fn wake_guard(&self) {
        self.signal_guard(libc::SIGCONT);
    }

    fn signal_guard(&self, signal: i32) {
        if let Some(guard) = self.guard {
            let _ = sys::signal::send(guard, signal);
        }
    }

    /// Does the guard's work in its place. Its orphans are ours, since we are a subreaper too.
    fn kill_descendants(&mut self) {
        self.signal_guard(libc::SIGKILL);
        self.guard.take().map(|guard| waitpid(guard, None));
        let mut warned = false;
        loop {
            let mut children = proc::children(Pid::this());
            children.retain(|child| !self.not_ours.contains(child));
            if children.is_empty() {
                return;
            }
            // Reaping a process can leave us its children, so look again before concluding anything.
            let all = children.len();
            children.retain(|&child| matches!(reap(Some(child)), Reaped::NoneYet));
            let reaped_none = children.len() == all;
            let unkillable = tree::send_to_all(children, &[tree::Signal::KILL]);
            if !unkillable.is_empty() && !std::mem::replace(&mut warned, true) {
                warn_unkillable(&tree::names(unkillable));
            }
            if reaped_none {
                await_readable(&[self.signals.as_fd()], 100u8);
                while self.signals.next().is_some() {}
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let gone = self.ensure_gone();
        self.dismiss(&gone);
        if self.cutoff.is_none() {
            // The command's process still stands at its gate.
            self.kill_descendants();
        }
        self.guard.map(|guard| waitpid(guard, None));
    }
}

fn warn_unkillable(names: &str) {
    warn!("not permitted to kill {names}; keeping the lock while the session lasts");
}

/// Whoever reads zklock's output should not wait for a guard's cleaning up.
fn close_standard_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
    }
}

//! zklock's side of the guard.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use nix::poll::PollTimeout;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::wait::waitpid;
use nix::unistd::{self, Pid};

use super::command::Command;
use super::enclosing::EnclosingJob;
use super::limits::Limits;
use super::message::{Channel, Ending, Environment, FromGuard, Stop, ToGuard, channel};
use super::signals::{STOP_SIGNALS, Signals, await_readable};
use super::unrelated::UnrelatedProcesses;
use super::{guard, tree};
use crate::clock::Moment;
use crate::exit::Status;
use crate::lease::Cutoff;
use crate::sys::process::{Reaped, reap};
use crate::sys::{self, priority, proc};

/// Proof that the job has ended, as `Ending` means it, or never started. Release takes one.
pub struct Gone(());

pub struct Job {
    signals: Signals,
    channel: Channel<ToGuard, FromGuard>,
    /// The guard's process, until it is reaped.
    guard: Option<Pid>,
    unrelated: Option<UnrelatedProcesses>,
    enclosing: Vec<EnclosingJob>,
    /// What the guard was last told; None until the start.
    cutoff: Option<Cutoff>,
    is_awaiting_leftovers: bool,
    /// The signal that told zklock to stop while it waited for leftovers.
    cut_short_by: Option<i32>,
    /// The first signal that `fatal_signal` has read.
    fatal_signal: Option<i32>,
    ending: Option<Ending>,
}

impl Job {
    /// Forks the guard, so no thread may exist yet. If zklock dies, the guard kills the job and then
    /// calls `clean_up` with what `set_cleanup` was last given.
    pub fn prepare(command: &Command, limits: Limits, clean_up: impl FnOnce(&str)) -> Result<Self> {
        let unrelated = UnrelatedProcesses::among(proc::own_children()?);
        let enclosing = EnclosingJob::all();
        let signals = Signals::for_wrapper().context("cannot receive signals")?;
        set_child_subreaper(true).context("cannot become a subreaper")?;
        let (callers_mask, outer_jobs) = (signals.callers_mask, &enclosing);
        let (ours, mut theirs) = channel().context("cannot start the guard")?;
        let be_guard = move || match guard::run(&mut theirs, command, limits, callers_mask) {
            Ok(cleanup) => {
                close_standard_streams();
                outer_jobs.iter().for_each(EnclosingJob::leave);
                cleanup.as_deref().map(clean_up);
                Status::Success as i32
            }
            Err(error) => {
                theirs.send(&FromGuard::Failed(format!("cannot guard the job: {error}")));
                Status::System as i32
            }
        };
        let (guard, channel) = sys::process::fork(ours, be_guard).context("cannot start the guard")?;
        // After the fork, so that the job does not inherit it, and before any thread, so that they all do.
        priority::raise();
        Ok(Self {
            signals,
            channel,
            guard: Some(guard),
            unrelated,
            enclosing,
            cutoff: None,
            is_awaiting_leftovers: false,
            cut_short_by: None,
            fatal_signal: None,
            ending: None,
        })
    }

    /// Returns descriptors that become readable when `poll` or `fatal_signal` has work to do.
    pub fn events(&self) -> [BorrowedFd<'_>; 2] {
        // A dead guard's channel is readable for ever, and is no news once the job has ended.
        let signals = self.signals.descriptor.as_fd();
        [signals, if self.ending.is_some() { signals } else { self.channel.socket.as_fd() }]
    }

    pub fn set_cleanup(&self, cleanup: String) {
        self.channel.send(&ToGuard::SetCleanup(cleanup));
    }

    /// Returns the identities of the zklock processes whose jobs we descend from, innermost first.
    pub fn enclosing_wrappers(&self) -> Vec<String> {
        self.enclosing.iter().map(|outer| outer.wrapper_identity.clone()).collect()
    }

    /// Makes that wrapper's job last as long as ours. Returns false if it has already ended.
    pub fn keep_enclosing_alive(&self, wrapper: &str) -> bool {
        self.enclosing.iter().any(|outer| outer.wrapper_identity == wrapper && outer.join())
    }

    /// Returns the first signal that zklock should die of, from then on at every call. This is for before the job
    /// starts, and after it has ended.
    pub fn fatal_signal(&mut self) -> Result<Option<i32>> {
        while let Some(received) = self.signals.next() {
            if self.signals.is_fatal(received.signal) {
                self.fatal_signal.get_or_insert(received.signal);
            }
            self.handle_sigchld();
        }
        match self.channel.receive() {
            _ if self.fatal_signal.is_some() || self.ending.is_some() => Ok(self.fatal_signal),
            None if !self.channel.is_closed => Ok(None),
            Some(FromGuard::Failed(why)) => Err(Status::System.because(why)),
            _ => Err(Status::Lost.because("the guard was killed; the job did not run")),
        }
    }

    pub fn start(&mut self, environment: Environment, cutoff: Cutoff) {
        self.cutoff = Some(cutoff);
        self.channel.send(&ToGuard::Start(environment, cutoff));
    }

    pub fn extend(&mut self, cutoff: Cutoff) {
        if self.cutoff.replace(cutoff) != Some(cutoff) {
            self.channel.send(&ToGuard::Extend(cutoff));
        }
    }

    pub fn stop(&self, why: Stop) {
        self.channel.send(&ToGuard::Stop(why));
    }

    /// Forwards signals and reads the guard's reports, without waiting.
    pub fn poll(&mut self) -> Option<Ending> {
        while let Some(report) = self.channel.receive() {
            match report {
                FromGuard::Warning(warning) => warn!("{warning}"),
                FromGuard::AwaitingLeftovers => self.is_awaiting_leftovers = true,
                FromGuard::Ended(ending) => self.ending = Some(ending),
                FromGuard::Failed(why) => {
                    self.kill_descendants();
                    warn!("{why}");
                    self.ending = Some(Ending::Stopped(Stop::GuardFailed));
                }
            }
        }
        // A signal to the whole process group can end the leftovers before the guard hears of it. By the time
        // the guard reports their end we have that signal too, so signals are read after reports.
        while let Some(received) = self.signals.next() {
            if received.signal == libc::SIGCHLD {
                self.handle_sigchld();
                continue;
            } else if self.is_awaiting_leftovers && STOP_SIGNALS.contains(&received.signal) {
                self.cut_short_by.get_or_insert(received.signal);
            }
            self.channel.send(&ToGuard::Signal(received));
        }
        self.update_unrelated();
        if self.channel.is_closed && self.ending.is_none() {
            self.kill_descendants();
            self.ending = Some(Ending::Stopped(Stop::GuardDied));
        }
        self.ending.map(|ending| self.cut_short_by.map_or(ending, |signal| ending.cut_short_by(signal)))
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
    pub fn kill_guard(&self, _: &Gone) {
        self.signal_guard(libc::SIGKILL);
    }

    /// Answers a SIGCHLD, which may mean that someone stopped the guard, or that an unrelated process has ended.
    fn handle_sigchld(&mut self) {
        self.signal_guard(libc::SIGCONT);
        self.update_unrelated();
    }

    fn update_unrelated(&mut self) {
        self.unrelated.iter_mut().for_each(|unrelated| unrelated.update(self.guard));
    }

    fn signal_guard(&self, signal: i32) {
        self.guard.map(|guard| sys::signal::send(guard, signal));
    }

    /// Kills the guard, and then the job in its place. Its orphans are ours, since we are a subreaper too.
    fn kill_descendants(&mut self) {
        self.signal_guard(libc::SIGKILL);
        self.guard.take().map(|guard| waitpid(guard, None));
        let (mut killer, now) = (tree::Killer::default(), Moment::now());
        let lease_kill_at = self.cutoff.map_or(now, |cutoff| cutoff.kill_at);
        loop {
            self.update_unrelated();
            let mut children = match proc::own_children() {
                Ok(children) => children,
                Err(_) if self.cutoff.is_none() => return,
                Err(error) if lease_kill_at.has_passed() => return warn!("the job may still be running: {error}"),
                // The lock stays ours until then, and /proc may be back before.
                Err(_) => {
                    std::thread::sleep(tree::pause_after(Moment::now() - now));
                    continue;
                }
            };
            children.retain(|&child| !self.unrelated.as_ref().is_some_and(|unrelated| unrelated.contains(child)));
            if children.is_empty() {
                return;
            }
            // Reaping a process can leave us its children, so list them again before concluding anything.
            if children.iter().filter(|&&child| !matches!(reap(Some(child)), Reaped::NoneYet)).count() == 0 {
                let pause = killer.signal(children, now, lease_kill_at, |warning| warn!("{warning}")) - Moment::now();
                await_readable(&[self.signals.descriptor.as_fd()], pause.as_millis() as u16);
                while self.signals.next().is_some() {}
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let gone = self.ensure_gone();
        self.kill_guard(&gone);
        if self.cutoff.is_none() && self.unrelated.is_none() {
            // This reaps the command's process, which still stands at its gate. It also ends by itself, and
            // where it could be taken for an unrelated one it is left to do so.
            self.kill_descendants();
        }
        self.guard.map(|guard| waitpid(guard, None));
    }
}

/// Closes stdin, stdout and stderr, so that a reader of zklock's output does not wait for the guard's cleanup.
fn close_standard_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
    }
}

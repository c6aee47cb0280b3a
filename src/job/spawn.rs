//! The command's process, forked early and held at a gate until the lock is ours.

use std::io;
use std::os::unix::process::CommandExt;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::Command;
use super::message::{Channel, Environment, channel};
use crate::exit::Status;
use crate::sys;

/// The channel on which the job's variables start the command. Dropping it first makes the process exit.
pub type Gate = Channel<Environment, ()>;

/// Forks the command's process, which runs the command once the gate is opened.
pub fn behind_gate(command: &Command, callers_mask: SigSet) -> io::Result<(Pid, Gate)> {
    let (gate, mut other_end) = channel()?;
    let guard = Pid::this();
    sys::process::fork(gate, || {
        let mut process = std::process::Command::new(&command.program);
        sys::signal::restore_on_exec(process.args(&command.arguments), callers_mask);
        // The last resort, for when zklock and the guard die together.
        let is_guarded = set_pdeathsig(Signal::SIGKILL).is_ok() && Pid::parent() == guard;
        let Some(environment) = is_guarded.then(|| other_end.wait()).flatten() else { return Status::Lost as i32 };
        // `Command::envs` would copy and sort the whole environment between one job and the next.
        environment.iter().for_each(|(name, value)| sys::process::set_variable(name, value));
        let error = command.failure(process.exec());
        warn!("{error}");
        Status::of(&error) as i32
    })
}

//! The command's process, forked early and held at a gate until the lock is ours.

use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::Command;
use super::message::Environment;
use crate::exit::Status;
use crate::sys;

/// Dropping a gate unopened makes the process exit.
pub struct Gate(PipeWriter);

impl Gate {
    pub fn open(mut self, environment: &Environment) {
        let _ = self.0.write_all(&serde_json::to_vec(environment).expect("strings are plain data"));
    }
}

pub fn behind_gate(command: &Command, callers_mask: SigSet) -> io::Result<(Pid, Gate)> {
    let (mut reader, writer) = io::pipe()?;
    let guard = Pid::this();
    sys::process::fork(Gate(writer), || {
        let mut process = std::process::Command::new(&command.program);
        sys::signal::restore_on_exec(process.args(&command.arguments), callers_mask);
        // The last resort, for when zklock and the guard die together.
        let is_guarded = set_pdeathsig(Signal::SIGKILL).is_ok() && Pid::parent() == guard;

        let mut message = vec![];
        let opened = is_guarded && reader.read_to_end(&mut message).is_ok();
        let Some(environment) = serde_json::from_slice::<Environment>(&message).ok().filter(|_| opened) else {
            return Status::Lost as i32;
        };
        // `Command::envs` would copy and sort the whole environment between one job and the next.
        environment.iter().for_each(|(name, value)| sys::process::set_variable(name, value));
        let error = command.failure(process.exec());
        warn!("{error}");
        Status::of(&error) as i32
    })
}

//! Processes below zklock that are not its job's.
//!
//! The caller may leave zklock children, such as the logger in `2> >(logger)`. zklock adopts their orphans,
//! and as PID 1 everyone's. It reaps them, and never signals them.

use std::collections::HashSet;

use nix::unistd::Pid;

use super::tree;
use crate::sys::proc::{self, Process};
use crate::sys::process::reap;

/// The identities of the unrelated processes, as last seen.
pub struct UnrelatedProcesses(HashSet<String>);

impl UnrelatedProcesses {
    /// Takes zklock's children from before the guard was forked, and returns None if there can never be such a process.
    pub fn among(children: Vec<Pid>) -> Option<Self> {
        (!children.is_empty() || Pid::this().as_raw() == 1).then(|| Self::below(children))
    }

    fn below(children: Vec<Pid>) -> Self {
        Self(tree::processes(children).map(|process| process.identity()).collect())
    }

    /// Reaps those that have ended, and notes the new ones.
    pub fn update(&mut self, guard: Option<Pid>) {
        let Ok(mut children) = proc::own_children() else { return };
        // While the guard lives, the job's orphans go to it, so all our other children are unrelated.
        let is_guarded = guard.and_then(Process::read).is_some_and(|guard| !guard.is_exiting);
        children.retain(|&child| if is_guarded { Some(child) != guard } else { self.contains(child) });
        children.iter().for_each(|&child| _ = reap(Some(child)));
        *self = Self::below(children);
    }

    pub fn contains(&self, pid: Pid) -> bool {
        Process::read_even_hidden(pid).is_some_and(|process| self.0.contains(&process.identity()))
    }
}

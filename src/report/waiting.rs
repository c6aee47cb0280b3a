//! The live line that a wait shows on a terminal.

use std::cell::Cell;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use nix::unistd::{getpgrp, tcgetpgrp};

use crate::clock::Moment;
use crate::log;
use crate::text::{clip_middle, in_words, printable};

const TICK: Duration = Duration::from_secs(1);

pub struct WaitingLine {
    since: Moment,
    due: Cell<Moment>,
}

impl WaitingLine {
    pub fn new() -> Self {
        let since = Moment::now();
        Self { since, due: Cell::new(if stderr().is_terminal() && !is_dumb() { since + TICK } else { Moment::NEVER }) }
    }

    /// When the line should next be shown: never, where stderr is no terminal.
    pub fn due(&self) -> Moment {
        self.due.get()
    }

    pub fn show(&self, state: &str) {
        let waited = Duration::from_secs((Moment::now() - self.since).as_secs());
        self.due.set(self.since + waited + TICK);
        // From the background it would overwrite what the user is typing.
        if tcgetpgrp(stderr()).is_ok_and(|foreground| foreground != getpgrp()) {
            return;
        }
        // A line that wrapped could not be erased. Its end names the holder, and its middle the path that was typed.
        let room = terminal_size::terminal_size_of(stderr()).map_or(80, |(width, _)| usize::from(width.0)) - 1;
        log::live_line(&clip_middle(&printable(&format!("zklock: [{}] {state}", in_words(waited))), room));
    }
}

impl Drop for WaitingLine {
    fn drop(&mut self) {
        log::erase_live_line();
    }
}

pub(super) fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

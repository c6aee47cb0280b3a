//! What a wait says of itself, and the live line that shows it on a terminal.

use std::cell::Cell;
use std::fmt;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use nix::unistd::{getpgrp, tcgetpgrp};
use unicode_width::UnicodeWidthStr;

use super::locks;
use super::table::is_dumb;
use crate::clock::Moment;
use crate::lock::inspect::Contender;
use crate::log;
use crate::text::{clip, clip_middle, in_words, printable};

const TICK: Duration = Duration::from_secs(1);

/// What a run waits for.
pub enum State {
    Behind {
        ahead: usize,
        path: String,
        holder: Option<Box<Contender>>,
    },
    /// A run of the same slot or key, with its host.
    OtherRun(Option<String>),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherRun(Some(host)) => write!(f, "another run is under way on {host}"),
            Self::OtherRun(None) => write!(f, "another run is under way"),
            Self::Behind { ahead, path, holder: None } => write!(f, "{ahead} ahead for {path}, held by another client"),
            Self::Behind { ahead, path, holder: Some(holder) } => {
                let remark = locks::remark(holder).map(|remark| format!(": {remark}")).unwrap_or_default();
                write!(f, "{ahead} ahead for {path}, held by {}{remark}", holder.owner.describe())
            }
        }
    }
}

impl State {
    /// Says the state in so many columns. Where it must, it names the holder briefly and cuts whatever is longest.
    fn fitted(&self, columns: usize) -> String {
        let whole = printable(&self.to_string());
        let Self::Behind { ahead, path, holder: Some(holder) } = self else { return whole };
        if whole.width() <= columns {
            return whole;
        }
        let who = holder.reserved_for().or(holder.owner.host.as_deref()).unwrap_or("another client");
        let remark = locks::remark(holder).map(|remark| format!(": {remark}")).unwrap_or_default();
        let [path, who, remark] = [path, who, &remark].map(printable);
        // The path is what was typed and the note is news, so both get more room than the name.
        let line = |room: usize| {
            format!(
                "{ahead} ahead for {}, held by {}{}",
                clip_middle(&path, room),
                clip(&who, room * 2 / 3),
                clip(&remark, room)
            )
        };
        (0..columns).rev().map(line).find(|line| line.width() <= columns).unwrap_or(whole)
    }
}

pub struct WaitingLine {
    since: Moment,
    due: Cell<Moment>,
}

impl WaitingLine {
    pub fn new(is_quiet: bool) -> Self {
        let since = Moment::now();
        let is_shown = !is_quiet && stderr().is_terminal() && !is_dumb();
        Self { since, due: Cell::new(if is_shown { since + TICK } else { Moment::NEVER }) }
    }

    /// Returns when the line should next be shown: never, where stderr is no terminal.
    pub fn due(&self) -> Moment {
        self.due.get()
    }

    pub fn show(&self, text: &str) {
        self.draw(|_| printable(text));
    }

    pub fn show_state(&self, state: &State) {
        self.draw(|columns| state.fitted(columns));
    }

    /// Shows the time waited, and the text that `fit` gives for the remaining columns.
    fn draw(&self, fit: impl FnOnce(usize) -> String) {
        let waited = Duration::from_secs((Moment::now() - self.since).as_secs());
        self.due.set(self.since + waited + TICK);
        // From the background it would overwrite what the user is typing.
        if tcgetpgrp(stderr()).is_ok_and(|foreground| foreground != getpgrp()) {
            return;
        }
        // A line that wrapped could not be erased.
        let room = terminal_size::terminal_size_of(stderr()).map_or(80, |(width, _)| usize::from(width.0)) - 1;
        let start = format!("zklock: [{}] ", in_words(waited));
        log::live_line(&clip_middle(&format!("{start}{}", fit(room.saturating_sub(start.len()))), room));
    }
}

impl Drop for WaitingLine {
    fn drop(&mut self) {
        log::erase_live_line();
    }
}

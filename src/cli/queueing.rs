//! The options that `run` and `acquire` share.

use std::time::Duration;

use clap::{Args, value_parser};

use super::values::parse_note;
use crate::clock::parse_duration;
use crate::lock::{Layout, Mode};

// A doc comment here would replace the summary of each command that has these options.
#[derive(Args, Clone)]
pub(crate) struct Queueing {
    /// Do not wait
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub nonblock: bool,
    /// Wait at most this long
    #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub wait: Option<Duration>,
    /// The status when the lock is busy
    #[arg(short = 'E', long, value_name = "N", default_value_t = 1)]
    #[arg(hide_short_help = true, allow_negative_numbers = true)]
    pub conflict_exit_code: u8,
    /// Hold the lock alone; this is the default
    #[arg(short = 'x', short_alias = 'e', long, group = "mode", hide_short_help = true)]
    pub exclusive: bool,
    /// Share the lock with other --shared runs
    #[arg(short, long, group = "mode")]
    pub shared: bool,
    /// Be one of at most N holders
    #[arg(long, value_name = "N", group = "mode", value_parser = value_parser!(u32).range(1..=1000), allow_negative_numbers = true)]
    pub limit: Option<u32>,
    /// Say nothing about skips, waits or busy
    #[arg(short, long, hide_short_help = true)]
    pub quiet: bool,
    /// Text for zklock list to show
    #[arg(long, value_name = "TEXT", value_parser = parse_note, hide_short_help = true)]
    pub note: Option<String>,
    /// The names of the nodes, to share a lock with other code
    #[arg(long, value_name = "NAME", default_value = "universal", hide_short_help = true)]
    pub layout: Layout,
}

impl Queueing {
    pub fn mode(&self) -> Mode {
        self.limit.map_or(if self.shared { Mode::Shared } else { Mode::Exclusive }, Mode::Limited)
    }

    /// Returns how long to wait; None for as long as it takes.
    pub fn max_wait(&self) -> Option<Duration> {
        self.nonblock.then_some(Duration::ZERO).or(self.wait)
    }
}

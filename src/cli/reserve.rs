//! The options of `zklock acquire`, and those that it shares with `run` and `release`.

use std::time::Duration;

use clap::{Args, value_parser};

use super::values::{PathFlag, parse_lock_path, parse_note};
use crate::clock::parse_duration;
use crate::lock::{Layout, Mode};
use crate::text::is_active;

const MAX_OWNER_BYTES: usize = 256;

#[derive(Args)]
pub(crate) struct Acquire {
    /// The lock
    #[arg(value_parser = parse_lock_path)]
    pub path: String,
    #[command(flatten)]
    path_flag: PathFlag,
    /// How long the reservation lasts, or never
    #[arg(long, value_name = "DUR", value_parser = parse_ttl, allow_negative_numbers = true)]
    pub ttl: Ttl,
    /// Whom it is for [default: ZKLOCK_OWNER, or a new unique name]
    #[arg(long, value_name = "NAME", value_parser = parse_owner)]
    pub owner: Option<String>,
    #[command(flatten)]
    pub queueing: Queueing,
}

/// How to stand in a lock's queue.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Queueing {
    /// Do not wait
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub nonblock: bool,
    /// Wait at most this long
    #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub wait: Option<Duration>,
    /// The status when the lock is busy
    #[arg(
        short = 'E',
        long,
        value_name = "N",
        default_value_t = 1,
        hide_short_help = true,
        allow_negative_numbers = true
    )]
    pub conflict_exit_code: u8,
    /// Hold the lock alone; this is the default
    #[arg(short = 'x', long, group = "mode", hide_short_help = true)]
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

    /// How long to wait; None for as long as it takes.
    pub fn max_wait(&self) -> Option<Duration> {
        self.nonblock.then_some(Duration::ZERO).or(self.wait)
    }
}

/// How long a reservation lasts; None for no end.
#[derive(Clone, Copy)]
pub(crate) struct Ttl(pub Option<Duration>);

fn parse_ttl(text: &str) -> Result<Ttl, String> {
    if text.trim().eq_ignore_ascii_case("never") {
        return Ok(Ttl(None));
    }
    match parse_duration(text).map_err(|why| format!("{why}, or never"))? {
        ttl if ttl < Duration::from_secs(1) => Err("a reservation lasts at least 1s; for no end, use never".into()),
        ttl => Ok(Ttl(Some(ttl))),
    }
}

/// Checks an owner's name. Space around it is dropped, as a name that has passed through a file often has some.
pub fn parse_owner(text: &str) -> Result<String, String> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("the owner is empty".into()),
        owner if owner.contains(is_active) => Err("an owner may not contain control characters".into()),
        owner if owner.len() > MAX_OWNER_BYTES => Err(format!("an owner is at most {MAX_OWNER_BYTES} bytes")),
        owner => Ok(owner.into()),
    }
}

//! The options of `zklock acquire`, and the name of an owner.

use std::time::Duration;

use clap::Args;

use super::queueing::Queueing;
use super::values::parse_lock_path;
use crate::clock::parse_duration;
use crate::text::is_active;

const MAX_OWNER_BYTES: usize = 256;

#[derive(Args)]
pub(crate) struct Acquire {
    /// The lock
    #[arg(value_parser = parse_lock_path)]
    pub path: String,
    /// How long the reservation lasts, or never
    #[arg(long, value_name = "DUR", value_parser = parse_ttl, allow_negative_numbers = true)]
    pub ttl: Ttl,
    /// Whom it is for [default: ZKLOCK_OWNER, or a new unique name]
    #[arg(long, value_name = "NAME", value_parser = parse_owner)]
    pub owner: Option<String>,
    #[command(flatten)]
    pub queueing: Queueing,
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

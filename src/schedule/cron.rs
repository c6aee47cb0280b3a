//! Schedules in the form of crontab(5), and the slots of their firings.
//!
//! Debian's cron and cronie are the authority. `croner` reads the fields and steps through wall clock times. Where
//! its rules differ from theirs, `parse.rs` and `firings.rs` apply theirs.

mod canonical;
mod firings;
mod label;
mod parse;

use std::fmt;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::slot::Slot;

/// How early a start may be and still count for the coming firing. Timers fire a little early at times.
pub const EARLY_START: SignedDuration = SignedDuration::from_secs(1);

/// A cron expression that fires at some time. It prints as its canonical text.
#[derive(Clone, Debug)]
pub struct Cron {
    /// Finds matching wall clock times, and knows nothing of zones.
    matcher: Box<croner::Cron>,
    /// The values of each field, in rising order. Sunday is 0.
    minutes: Vec<u16>,
    hours: Vec<u16>,
    days: Vec<u16>,
    months: Vec<u16>,
    weekdays: Vec<u16>,
    /// Whether the minute or the hour field starts with `*`. To cron, any other job is at a fixed time.
    is_wildcard: bool,
    /// Whether a date needs to match only one of `days` and `weekdays`.
    is_either_day: bool,
}

/// The slot of one firing, which lasts until the next.
#[derive(Clone, Debug, PartialEq)]
pub struct CronSlot {
    pub due_at: Timestamp,
    pub slot: Slot,
}

impl Cron {
    /// Tells whether the zone can change a slot. If it cannot, UTC serves for any zone.
    pub fn needs_zone(&self) -> bool {
        // Every zone is a whole number of quarter hours from UTC.
        let repeats_each_quarter = self.minutes.iter().all(|minute| self.minutes.contains(&((minute + 15) % 60)));
        let is_always = self.hours.len() == 24 && self.months.len() == 12 && self.is_every_day();
        !(self.is_wildcard && is_always && repeats_each_quarter)
    }

    /// Finds the slot of a run that starts at this instant.
    pub fn slot(&self, start: Timestamp, zone: &TimeZone) -> Result<CronSlot> {
        let instant = start.checked_add(EARLY_START)?;
        let ends_at = self.next_firing(instant, zone)?;
        let (due_at, wall_time) = self.latest_firing(instant, zone)?;
        Ok(CronSlot { due_at, slot: Slot { label: self.label(due_at, wall_time, zone)?, ends_at } })
    }

    fn is_every_day(&self) -> bool {
        self.days.len() == 31 && self.weekdays.len() == 7
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&canonical::text(self))
    }
}

#[cfg(test)]
mod model;
#[cfg(test)]
mod tests;

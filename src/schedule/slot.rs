//! Which slot an instant belongs to.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use jiff::civil::{DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    /// Milliseconds that divide a day.
    Every(i64),
    Week,
    Month,
}

/// A period is shown by the first of its names.
const NAMES: [(&str, Period); 9] = [
    ("minute", Period::Every(60_000)),
    ("hour", Period::Every(HOUR_MS)),
    ("day", Period::Every(DAY_MS)),
    ("week", Period::Week),
    ("month", Period::Month),
    ("hourly", Period::Every(HOUR_MS)),
    ("daily", Period::Every(DAY_MS)),
    ("weekly", Period::Week),
    ("monthly", Period::Month),
];

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(period) = Self::named(text) {
            return Ok(period);
        } else if text.parse::<f64>().is_ok_and(|number| number > 0.0 && number < 60.0) {
            return Err(format!("give a unit: {text}s or {text}m?"));
        }
        let span = crate::clock::parse_duration(text);
        let span = span.map_err(|_| "expected minute, hour, day, week, month or a duration such as 15m")?;
        match span.as_millis() as i64 {
            ..100 => Err("a period is at least 100ms".into()),
            ms if ms == 7 * DAY_MS => Ok(Self::Week),
            ms if DAY_MS % ms == 0 && span.subsec_nanos() % 1_000_000 == 0 => Ok(Self::Every(ms)),
            _ => Err("a period must divide a day evenly, or be week or month; --cron takes any other schedule".into()),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (NAMES.iter().find(|(_, period)| period == self), self) {
            (Some((name, _)), _) => f.write_str(name),
            (None, Self::Every(ms)) => humantime::format_duration(Duration::from_millis(*ms as u64)).fmt(f),
            (None, _) => unreachable!("weeks and months have names"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// The same on every host, and its record's name.
    pub label: String,
    pub ends_at: Timestamp,
}

impl Period {
    /// Finds the period that a word such as `day` or `daily` names.
    pub fn named(word: &str) -> Option<Self> {
        NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())).map(|(_, period)| *period)
    }

    pub(super) fn needs_zone(self) -> bool {
        !matches!(self, Self::Every(..=HOUR_MS))
    }

    /// Tells how early a start may be and still count for the coming slot. Timers fire a little early at times.
    pub(super) fn early_start(self) -> SignedDuration {
        SignedDuration::from_millis(if let Self::Every(ms) = self { (ms / 10).min(1000) } else { 1000 })
    }

    /// Tells how long a slot can last in any zone, with an hour of daylight saving.
    pub(super) fn longest_slot(self) -> SignedDuration {
        let ms = match self {
            Self::Every(ms) => ms,
            Self::Week => 7 * DAY_MS,
            Self::Month => 31 * DAY_MS,
        };
        SignedDuration::from_millis(ms + if self.needs_zone() { HOUR_MS } else { 0 })
    }

    /// Finds when one of this period's slots began.
    pub(super) fn beginning(self, slot: &Slot, zone: &TimeZone) -> Result<Timestamp> {
        let mut begins_at = slot.ends_at.checked_sub(self.longest_slot())?;
        loop {
            let ends_at = self.slot(begins_at.checked_sub(self.early_start())?, zone)?.ends_at;
            if ends_at >= slot.ends_at {
                return Ok(begins_at);
            }
            begins_at = ends_at;
        }
    }

    /// Finds the slot of a run that starts at this instant.
    pub fn slot(self, start: Timestamp, zone: &TimeZone) -> Result<Slot> {
        let instant = start.checked_add(self.early_start())?;
        if let Self::Every(ms @ ..=HOUR_MS) = self {
            let begins = Timestamp::from_millisecond(instant.as_millisecond().div_euclid(ms) * ms)?;
            let ends_at = begins.checked_add(SignedDuration::from_millis(ms))?;
            return Ok(Slot { label: begins.to_string(), ends_at });
        }
        let (label, end) = self.civil_slot(zone.to_datetime(instant))?;
        // In the second copy of a repeated hour, the clock has reached the end once already.
        let first = first_reached(end, zone)?;
        Ok(Slot { label, ends_at: if first > instant { first } else { zone.to_ambiguous_timestamp(end).later()? } })
    }

    fn civil_slot(self, now: DateTime) -> Result<(String, DateTime), jiff::Error> {
        let date = now.date();
        Ok(match self {
            Self::Month => (date.strftime("%Y-%m").to_string(), date.last_of_month().tomorrow()?.into()),
            Self::Week => {
                let days_left = 7 - date.weekday().to_monday_zero_offset();
                (date.strftime("%G-W%V").to_string(), date.checked_add(days_left.days())?.into())
            }
            Self::Every(DAY_MS) => (date.to_string(), date.tomorrow()?.into()),
            Self::Every(ms) => {
                let since_midnight = now.time().duration_since(Time::midnight()).as_millis() as i64;
                let begins = DateTime::from(date).checked_add(SignedDuration::from_millis(since_midnight / ms * ms))?;
                (begins.to_string(), begins.checked_add(SignedDuration::from_millis(ms))?)
            }
        })
    }
}

/// Finds when the wall clock first shows a time, or jumps over it.
pub fn first_reached(wall_time: DateTime, zone: &TimeZone) -> Result<Timestamp> {
    let readings = zone.to_ambiguous_timestamp(wall_time);
    let earlier = readings.earlier()?;
    let is_skipped = matches!(readings.offset(), AmbiguousOffset::Gap { .. });
    let jump = if is_skipped { zone.following(earlier).next() } else { None };
    Ok(jump.map_or(earlier, |jump| jump.timestamp()))
}

#[cfg(test)]
mod tests;

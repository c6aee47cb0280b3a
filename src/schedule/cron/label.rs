//! The name of a firing's slot. Hosts must agree on it, so it may never change between releases.
//!
//! A job at a fixed time is named by the wall clock, so that hosts in different zones share its slots. A wildcard job
//! is named in UTC, unless it fires only once in some of the hours, as `0 */6 * * *` does.
//!
//! A schedule that fires once in each period takes the label that `--once-per` gives to that period. Hosts with either
//! option then meet in one record, and only one of them runs the job.

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Cron;
use super::firings::SECOND;
use crate::schedule::slot::{Period, first_reached};

impl Cron {
    pub(super) fn label(&self, due_at: Timestamp, wall_time: DateTime, zone: &TimeZone) -> Result<String> {
        if self.is_wildcard && (self.minutes.len() > 1 || self.hours.len() == 24) {
            return Ok(self.start_of_short_period(due_at, zone)?.to_string());
        }
        let label = match self.long_period() {
            Some(period) => period.slot(TimeZone::UTC.to_timestamp(wall_time)?, &TimeZone::UTC)?.label,
            None => wall_time.to_string(),
        };
        let is_in_repeated_hour = due_at > first_reached(wall_time, zone)?;
        Ok(if is_in_repeated_hour { label + "-repeat" } else { label })
    }

    /// Finds when the firing's period of an hour or less began in UTC. A firing with no period to itself keeps its time.
    fn start_of_short_period(&self, due_at: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
        if !is_evenly_spaced(&self.minutes, 60) {
            return Ok(due_at);
        }
        let period_secs = 3600 / self.minutes.len() as i64;
        let start = Timestamp::from_second(due_at.as_second() - due_at.as_second().rem_euclid(period_secs))?;
        // Where clocks change by half an hour, a period can have two firings.
        let is_first = start == due_at || self.next_firing(start.checked_sub(SECOND)?, zone)? == due_at;
        Ok(if is_first { start } else { due_at })
    }

    /// Finds the period whose slots have the same labels as this schedule's, if there is one.
    pub fn period(&self) -> Option<Period> {
        let is_even = self.is_wildcard && self.hours.len() == 24 && is_evenly_spaced(&self.minutes, 60);
        let short_period = Period::Every(SignedDuration::from_hours(1).as_millis() as i64 / self.minutes.len() as i64);
        if is_even { Some(short_period) } else { self.long_period() }
    }

    /// Finds the period of more than an hour that holds one firing, if there is such a period.
    fn long_period(&self) -> Option<Period> {
        if self.minutes.len() > 1 || self.hours.len() == 24 || !is_evenly_spaced(&self.hours, 24) {
            return None;
        }
        Some(match (self.hours.len(), self.days.len(), self.weekdays.len()) {
            (1, 1, 7) => Period::Month,
            (1, 31, 1) => Period::Week,
            (times_a_day, ..) => Period::Every(SignedDuration::from_hours(24).as_millis() as i64 / times_a_day as i64),
        })
    }
}

/// Tells whether the gaps between values are all alike, the gap from the last round to the first included.
fn is_evenly_spaced(values: &[u16], cycle: usize) -> bool {
    values.windows(2).all(|pair| usize::from(pair[1] - pair[0]) * values.len() == cycle)
}

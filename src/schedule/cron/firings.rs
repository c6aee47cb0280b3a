//! The instants at which cron starts a job, with its rules for daylight saving.
//!
//! A wildcard job fires whenever the wall clock shows a matching time: in both copies of a repeated hour, and never
//! in a skipped one. A job at a fixed time fires when the wall clock first reaches or passes that time.
//!
//! Several fixed times can so fall on the instant of a jump, as with `0,30 2 * * *` or `0 2,3 * * *`. They count as one
//! firing, the last. Cron starts the job once for each, seconds apart, but no clock can tell those starts from one
//! firing's starts on several hosts.
//!
//! croner's own rules are not used. It takes `0-30/5 2` for a wildcard, and does not make up a skipped time if the
//! jump ends on a day that does not match.

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Cron;
use crate::schedule::slot::first_reached;

pub const SECOND: SignedDuration = SignedDuration::from_secs(1);

impl Cron {
    /// Finds the first firing after an instant.
    pub fn next_firing(&self, after: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
        let after = Timestamp::from_second(after.as_second())?;
        if !self.is_wildcard {
            let wall_time = self.matcher.find_next_occurrence(&furthest_wall_time(after, zone)?, false)?;
            return first_reached(wall_time, zone);
        }
        let mut offset = zone.to_offset(after);
        let mut searched_from = offset.to_datetime(after).checked_add(SECOND)?;
        let mut wall_time = self.matcher.find_next_occurrence(&searched_from, true)?;
        for change in zone.following(after) {
            if offset.to_timestamp(wall_time)? < change.timestamp() {
                break;
            }
            offset = change.offset();
            let resumes_at = offset.to_datetime(change.timestamp());
            // A rare schedule passes many changes of the clock, and few of them call for a new search.
            if !(searched_from..=wall_time).contains(&resumes_at) {
                (searched_from, wall_time) = (resumes_at, self.matcher.find_next_occurrence(&resumes_at, true)?);
            }
        }
        Ok(offset.to_timestamp(wall_time)?)
    }

    /// Finds the latest firing at or before an instant, and the wall clock time that it was set for.
    pub(super) fn latest_firing(&self, until: Timestamp, zone: &TimeZone) -> Result<(Timestamp, DateTime)> {
        let until = Timestamp::from_second(until.as_second())?;
        if !self.is_wildcard {
            let wall_time = self.matcher.find_previous_occurrence(&furthest_wall_time(until, zone)?, true)?;
            return Ok((first_reached(wall_time, zone)?, wall_time));
        }
        let mut offset = zone.to_offset(until);
        let mut searched_from = offset.to_datetime(until);
        let mut wall_time = self.matcher.find_previous_occurrence(&searched_from, true)?;
        for change in zone.preceding(until.checked_add(SECOND)?) {
            if offset.to_timestamp(wall_time)? >= change.timestamp() {
                break;
            }
            let before = change.timestamp().checked_sub(SECOND)?;
            offset = zone.to_offset(before);
            let left_at = offset.to_datetime(before);
            if !(wall_time..=searched_from).contains(&left_at) {
                (searched_from, wall_time) = (left_at, self.matcher.find_previous_occurrence(&left_at, true)?);
            }
        }
        Ok((offset.to_timestamp(wall_time)?, wall_time))
    }
}

/// Finds the latest time that the wall clock has shown so far. It stands still while an hour is repeated.
fn furthest_wall_time(instant: Timestamp, zone: &TimeZone) -> Result<DateTime> {
    let now = zone.to_datetime(instant);
    let Some(change) = zone.preceding(instant.checked_add(SECOND)?).next() else { return Ok(now) };
    Ok(now.max(zone.to_datetime(change.timestamp().checked_sub(SECOND)?)))
}

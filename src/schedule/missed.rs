//! The slots that have no run. They are worked out from the record before them, and are never stored.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::record::Record;
use super::rule::Rule;
use super::slot::Period;
use super::zone;

const MILLISECOND: SignedDuration = SignedDuration::from_millis(1);

/// Tells from when the slot after this record's counts as missed. None for a key.
pub fn next_missed_at(record: &Record) -> Option<Timestamp> {
    record.next_missed_at.or_else(|| {
        // 0.1.0 did not store it, nor the zone.
        let period: Period = record.schedule.period.as_ref()?.parse().ok()?;
        record.slot_ends_at?.checked_add(period.longest_slot()).ok()
    })
}

/// The slots that follow a record, by its schedule.
pub struct Calendar {
    rule: Rule,
    zone: TimeZone,
    begins_at: Timestamp,
}

impl Calendar {
    /// Finds a zone in which the schedule gives the record's own slot. None if this host knows no such zone.
    pub fn after(label: &str, record: &Record) -> Option<Self> {
        let (rule, ends_at) = (record.schedule.rule()?, record.slot_ends_at?);
        let last_instant = ends_at.checked_sub(MILLISECOND).ok()?;
        let fits = |zone: &TimeZone| {
            rule.slot_holding(last_instant, zone).is_ok_and(|(slot, _)| slot.label == label && slot.ends_at == ends_at)
        };
        let stored = record.schedule.zone.as_deref().and_then(zone::named).filter(fits);
        let zone = stored.or_else(|| zone::local().ok().filter(fits)).or(Some(TimeZone::UTC).filter(fits))?;
        Some(Self { rule, zone, begins_at: ends_at })
    }

    /// Tells when the next slot begins.
    pub fn next_due_at(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.rule.slot_holding(now, &self.zone).ok()?.0.ends_at)
    }

    /// Lists the slots that had begun by `until` and count as missed `now`, with their beginnings. The newest comes
    /// first, and each is found only on demand.
    pub fn missed(&self, until: Timestamp, now: Timestamp) -> impl Iterator<Item = (String, Timestamp)> {
        let slot_at = move |instant: Timestamp| {
            let (slot, due_at) = self.rule.slot_holding(instant, &self.zone).ok()?;
            let begins_at = match &self.rule {
                Rule::Cron(_) => due_at?,
                Rule::Period(period) => period.beginning(&slot, &self.zone).ok()?,
            };
            (self.begins_at..=instant).contains(&begins_at).then_some((slot.label, begins_at))
        };
        let previous = move |(_, begins_at): &(String, Timestamp)| slot_at(begins_at.checked_sub(MILLISECOND).ok()?);
        let is_missed = move |begins_at| self.rule.missed_at(begins_at, &self.zone).is_ok_and(|from| from <= now);
        std::iter::successors(slot_at(until), previous).filter(move |(_, begins_at)| is_missed(*begins_at))
    }
}

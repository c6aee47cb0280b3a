//! What is to run once: a slot or a key.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::record::{self, Record};
use super::rule::{Rule, Schedule};
use super::slot::Slot;
use super::{prune, zone};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::{self, Error, time_of};

const MAX_SKEW: SignedDuration = SignedDuration::from_mins(10);
/// How long before pruning a slot is refused. A claim takes time to arrive, and a new leader's clock may differ.
const PRUNING_MARGIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub struct Once {
    pub(super) target: Target,
    /// Whether to run whatever the record says.
    pub is_again: bool,
}

#[derive(Clone)]
pub(super) enum Target {
    Slot(Box<Firing>),
    Key(String),
}

/// One start of a scheduled job, and the slot that it belongs to.
#[derive(Clone)]
pub(super) struct Firing {
    pub schedule: Schedule,
    /// The zone that slots are counted in; None if they are the same in every zone.
    pub zone: Option<TimeZone>,
    pub slot: Slot,
    /// When zklock was started, by this host's clock.
    pub fired_at: Timestamp,
    /// When the cron expression was due; None for a period.
    pub due_at: Option<Timestamp>,
    pub next_missed_at: Timestamp,
    pub attempts: usize,
    pub ends: Moment,
}

impl Once {
    pub const MAX_ATTEMPTS: usize = record::MAX_RUNS;

    pub fn key(key: String, is_again: bool) -> Self {
        Self { target: Target::Key(key), is_again }
    }

    pub fn current_slot(rule: &Rule, attempts: usize, is_again: bool) -> Result<Self> {
        let zone = rule.needs_zone().then(zone::local).transpose()?;
        Self::slot_at(time_of(Timestamp::now().as_millisecond()), rule, zone, attempts, is_again)
    }

    pub(super) fn slot_at(
        fired_at: Timestamp,
        rule: &Rule,
        zone: Option<TimeZone>,
        attempts: usize,
        is_again: bool,
    ) -> Result<Self> {
        let utc = TimeZone::UTC;
        let counted_in = zone.as_ref().unwrap_or(&utc);
        // A rerun never takes the coming slot, and may wait past the end of its own.
        let (slot, due_at) =
            if is_again { rule.slot_holding(fired_at, counted_in)? } else { rule.slot(fired_at, counted_in)? };
        let left = slot.ends_at.duration_since(fired_at).unsigned_abs();
        let ends = if is_again { Moment::NEVER } else { Moment::now() + left };
        let (schedule, next_missed_at) = (rule.stored(counted_in), rule.missed_at(slot.ends_at, counted_in)?);
        let firing = Firing { schedule, zone, slot, fired_at, due_at, next_missed_at, attempts, ends };
        Ok(Self { target: Target::Slot(firing.into()), is_again })
    }

    pub(super) fn firing(&self) -> Option<&Firing> {
        if let Target::Slot(firing) = &self.target { Some(firing) } else { None }
    }

    /// Returns the slot's label, unless this is a key or a rerun. These are not lost by waiting too long.
    pub fn due_slot(&self) -> Option<&str> {
        self.firing().filter(|_| !self.is_again).map(|firing| firing.slot.label.as_str())
    }

    pub fn ends(&self) -> Moment {
        self.firing().map_or(Moment::NEVER, |firing| firing.ends)
    }

    /// Tells whether this repeats the newest slot that has a run, which only the records can name.
    pub(super) fn repeats_newest_slot(&self) -> bool {
        self.is_again && self.firing().is_some_and(|firing| firing.due_at.is_none())
    }

    pub(super) fn record_name(&self) -> String {
        match &self.target {
            Target::Slot(firing) => firing.slot.label.clone(),
            Target::Key(key) => record::name_of_key(key),
        }
    }

    /// Makes the record that a run of ours is added to, from the one that is stored, if any.
    pub(super) fn record_from(&self, stored: Option<Record>) -> Record {
        let mut record = stored.unwrap_or_else(Record::new);
        let Some(firing) = self.firing().filter(|_| !self.repeats_newest_slot()) else { return record };
        if !record.schedule.agrees_with(&firing.schedule) {
            record.runs.iter_mut().for_each(|run| run.superseded = true);
        }
        record.schedule = firing.schedule.clone();
        (record.slot_ends_at, record.next_missed_at) = (Some(firing.slot.ends_at), Some(firing.next_missed_at));
        record
    }

    /// Fails if this host's clock is too far from ZooKeeper's for its slot to be trusted.
    pub(super) fn check_clock(&self, server_time: Timestamp) -> zk::Result<()> {
        let Some(Firing { slot, .. }) = self.firing() else { return Ok(()) };
        let now = Timestamp::now();
        if now.duration_since(server_time).abs() > MAX_SKEW {
            Err(Error::config(format!(
                "this host's clock says {now:.0} and ZooKeeper's {server_time:.0}; set them within 10 minutes"
            )))
        } else if !self.is_again && server_time.duration_since(slot.ends_at) > prune::KEPT_FOR - PRUNING_MARGIN {
            // Its record may have been pruned, so that the slot only looks free.
            Err(Error::Fatal(Status::Unavailable, format!("slot {} ended long before ZooKeeper answered", slot.label)))
        } else {
            Ok(())
        }
    }
}

//! What divides time into slots: a cron expression or a period. This is pure.

use std::fmt;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::cron::Cron;
use super::slot::{Period, Slot};

/// A firing that has no record this long after it was due is missed.
pub const MAX_DELAY: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug)]
pub enum Rule {
    Cron(Cron),
    Period(Period),
}

/// A rule and its zone, as they are stored. A key has none of the fields, and 0.1.0 wrote only `period`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// A cron expression has one too, if it shares the labels of that period's slots.
    pub period: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

impl Rule {
    pub(super) fn needs_zone(&self) -> bool {
        match self {
            Self::Cron(cron) => cron.needs_zone(),
            Self::Period(period) => period.needs_zone(),
        }
    }

    /// Finds the slot of a run that starts at this instant, and for a cron expression when it was due.
    pub(super) fn slot(&self, start: Timestamp, zone: &TimeZone) -> Result<(Slot, Option<Timestamp>)> {
        Ok(match self {
            Self::Cron(cron) => cron.slot(start, zone).map(|found| (found.slot, Some(found.due_at)))?,
            Self::Period(period) => (period.slot(start, zone)?, None),
        })
    }

    /// Finds the slot that holds this instant, with no allowance for an early start.
    pub(super) fn slot_holding(&self, instant: Timestamp, zone: &TimeZone) -> Result<(Slot, Option<Timestamp>)> {
        let allowance = match self {
            Self::Cron(_) => super::cron::EARLY_START,
            Self::Period(period) => period.early_start(),
        };
        self.slot(instant.checked_sub(allowance)?, zone)
    }

    /// Tells from when the slot that begins at this instant counts as missed, if it has no run.
    pub(super) fn missed_at(&self, begins_at: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
        Ok(match self {
            Self::Cron(cron) => cron.next_firing(begins_at, zone)?.min(begins_at.checked_add(MAX_DELAY)?),
            Self::Period(_) => self.slot_holding(begins_at, zone)?.0.ends_at,
        })
    }

    pub(super) fn stored(&self, zone: &TimeZone) -> Schedule {
        let (period, cron) = match self {
            Self::Cron(cron) => (cron.period(), Some(cron.to_string())),
            Self::Period(period) => (Some(*period), None),
        };
        let zone = zone.iana_name().filter(|_| self.needs_zone()).map(Into::into);
        Schedule { period: period.map(|period| period.to_string()), cron, zone }
    }
}

impl Schedule {
    pub fn rule(&self) -> Option<Rule> {
        match &self.cron {
            Some(cron) => cron.parse().ok().map(Rule::Cron),
            None => self.period.as_ref()?.parse().ok().map(Rule::Period),
        }
    }

    /// Returns the cron expression, or else the period.
    pub fn text(&self) -> Option<&str> {
        self.cron.as_deref().or(self.period.as_deref())
    }

    /// Tells whether both mean one slot by one label. So a fleet can move from `--once-per` to `--cron` host by host.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.cron, &other.cron) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.period == other.period,
        }
    }
}

/// Shows it as the option that gives it.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.cron {
            Some(cron) => write!(f, "--cron '{cron}'"),
            None => write!(f, "--once-per {}", self.period.as_deref().unwrap_or("?")),
        }
    }
}

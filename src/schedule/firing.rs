//! What is to run once, and what a record or a clock means for it.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::prune;
use super::record::{self, Outcome, Record, Run};
use super::slot::{Period, Slot};
use crate::clock::Moment;
use crate::exit::Status;

const GREATEST_SKEW: SignedDuration = SignedDuration::from_mins(10);
/// Leaves time for a claim to arrive, and for a new leader's clock to differ.
const PRUNING_MARGIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub enum Firing {
    Slot { period: Period, slot: Slot, attempts: usize, ends: Moment },
    Key(String),
}

impl Firing {
    pub const MOST_ATTEMPTS: usize = record::MOST_RUNS;

    pub fn current_slot(period: Period, attempts: usize) -> Result<Self> {
        let now = Timestamp::now();
        let slot = period.slot(now, local_zone)?;
        let ends = Moment::now() + slot.ends_at.duration_since(now).unsigned_abs();
        Ok(Self::Slot { period, slot, attempts, ends })
    }

    pub fn slot(&self) -> Option<&str> {
        if let Self::Slot { slot, .. } = self { Some(&slot.label) } else { None }
    }

    pub fn ends(&self) -> Moment {
        if let Self::Slot { ends, .. } = self { *ends } else { Moment::NEVER }
    }

    pub(super) fn record_name(&self) -> String {
        match self {
            Self::Slot { slot, .. } => slot.label.clone(),
            Self::Key(key) => record::name_of_key(key),
        }
    }

    pub(super) fn new_record(&self) -> Record {
        match self {
            Self::Slot { period, slot, .. } => Record::new(Some(period.to_string()), Some(slot.ends_at)),
            Self::Key(_) => Record::new(None, None),
        }
    }

    /// Whether nothing that may yet happen would give this run a turn.
    pub(super) fn is_settled(&self, record: &Record, ours: &Run) -> bool {
        let last = record.last();
        // A claim of our own that was lost before its job started has used no attempt.
        let is_spent = matches!(self, Self::Slot { attempts, ends, .. } if last.id != ours.id
            && (record.runs.len() >= *attempts || last.outcome == Outcome::Overrun || ends.has_passed()));
        is_spent || record.success().is_some()
    }

    pub(super) fn check_same_job(&self, record: &Record, ours: &Run, dir: &str) -> Result<()> {
        let Self::Slot { period, slot, .. } = self else { return Ok(()) };
        if record.last().program == ours.program && record.period == Some(period.to_string()) {
            return Ok(());
        }
        let [program, their_period] =
            [&record.last().program, &record.period].map(|text| text.as_deref().unwrap_or("?"));
        Err(Status::Config.because(format!(
            "slot {} in {dir} was claimed by '{program}' with --once-per {their_period}, another program or period; \
             give each job a first --path of its own",
            slot.label
        )))
    }

    pub(super) fn check_clock(&self, server_time: Timestamp) -> Result<()> {
        let Self::Slot { slot, .. } = self else { return Ok(()) };
        let now = Timestamp::now();
        if now.duration_since(server_time).abs() > GREATEST_SKEW {
            Err(Status::Config.because(format!(
                "this host's clock says {now:.0} and ZooKeeper's {server_time:.0}; set them within 10 minutes"
            )))
        } else if server_time.duration_since(slot.ends_at) > prune::KEPT_FOR - PRUNING_MARGIN {
            // Its record may have been pruned, so that the slot only looks free.
            Err(Status::Unavailable.because(format!("slot {} ended long before ZooKeeper answered", slot.label)))
        } else {
            Ok(())
        }
    }
}

/// Taking a zone that cannot be loaded for UTC would put hosts in different slots.
fn local_zone() -> Result<TimeZone> {
    match std::env::var_os("TZ") {
        // A container often has no zone files.
        Some(name) if name == "UTC" || name == "Etc/UTC" => Ok(TimeZone::UTC),
        Some(name) => TimeZone::try_system().map_err(|_| {
            Status::Config.because(format!("unknown time zone TZ={name:?}; correct it, or install tzdata"))
        }),
        // `try_system` would first list every zone, which takes a sixth of a whole run.
        None => match std::fs::read("/etc/localtime") {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Err(Status::Config.because(format!("cannot read /etc/localtime: {error}")))
            }
            // Without valid rules the scheduler is in UTC too.
            rules => Ok(rules.ok().and_then(|rules| TimeZone::tzif("localtime", &rules).ok()).unwrap_or(TimeZone::UTC)),
        },
    }
}

//! What is to run once: a slot or a key.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::prune;
use super::record::{self, Record};
use super::slot::{Period, Slot};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::{self, Error};

const MAX_SKEW: SignedDuration = SignedDuration::from_mins(10);
/// Leaves time for a claim to arrive, and for a new leader's clock to differ.
const PRUNING_MARGIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub enum Once {
    Slot { period: Period, slot: Slot, attempts: usize, ends: Moment },
    Key(String),
}

impl Once {
    pub const MAX_ATTEMPTS: usize = record::MAX_RUNS;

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

    /// Fails if this host's clock is too far from ZooKeeper's for its slot to be trusted.
    pub(super) fn check_clock(&self, server_time: Timestamp) -> zk::Result<()> {
        let Self::Slot { slot, .. } = self else { return Ok(()) };
        let now = Timestamp::now();
        if now.duration_since(server_time).abs() > MAX_SKEW {
            Err(Error::config(format!(
                "this host's clock says {now:.0} and ZooKeeper's {server_time:.0}; set them within 10 minutes"
            )))
        } else if server_time.duration_since(slot.ends_at) > prune::KEPT_FOR - PRUNING_MARGIN {
            // Its record may have been pruned, so that the slot only looks free.
            Err(Error::Fatal(Status::Unavailable, format!("slot {} ended long before ZooKeeper answered", slot.label)))
        } else {
            Ok(())
        }
    }
}

/// Loads the zone that slots are counted in. Taking one that cannot be loaded for UTC would put hosts in different slots.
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

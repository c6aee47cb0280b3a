//! Once per firing: schedules, their slots, and the run records that claim them.
//!
//! A run is a `Once`, and takes its record with a `Claim`. `history` and `jobs` read what runs have left.

mod claim;
mod command_tag;
mod cron;
mod decide;
pub mod forget;
mod give_back;
pub mod history;
pub mod jobs;
mod latest;
mod missed;
mod once;
mod owned;
mod prune;
mod recent;
mod record;
mod rule;
mod run;
mod slot;
pub mod zone;

pub use claim::{Claim, ClaimResult};
pub use decide::Skip;
pub use give_back::give_back;
pub use once::Once;
pub use record::{RECORDS_SUFFIX, parse_key, records_dir};
pub use rule::Rule;
pub use run::{Outcome, Run};
pub use slot::Period;

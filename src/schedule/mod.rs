//! Once per firing: slots, and the run records that claim them.

mod claim;
#[allow(dead_code)]
mod cron;
mod firing;
pub mod history;
mod prune;
mod record;
mod slot;
mod stake;

pub use claim::{Claim, Runner, Verdict};
pub use firing::Firing;
pub use record::{Outcome, RECORDS_SUFFIX, parse_key};
pub use slot::Period;

//! Once per firing: slots, and the run records that claim them.

mod claim;
#[allow(dead_code)]
mod cron;
mod decide;
pub mod history;
mod once;
mod owned;
mod prune;
mod record;
mod slot;

pub use claim::{Claim, ClaimResult};
pub use once::Once;
pub use record::{Outcome, RECORDS_SUFFIX, parse_key};
pub use slot::Period;

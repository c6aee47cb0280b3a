//! Once per firing: slots, and the run records that claim them.

mod claim;
pub mod history;
mod prune;
mod record;
mod slot;

pub use claim::{Claim, Firing, Verdict};
pub use record::{Outcome, RECORDS_SUFFIX, parse_key};
pub use slot::Period;

//! Once per firing: slots, keys, their records, and the commands that read them.

mod attempts;
mod clocks;
pub mod fleet;
mod history;
mod keys;
mod lost_replies;
mod manual;
mod monitoring;
mod overruns;
mod pruning;
mod records;
mod simulation;
mod slots;
mod time_machine;

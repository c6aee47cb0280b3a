//! Once per firing: slots, keys, their records, and the commands that read them.

mod again;
mod attempts;
mod clocks;
mod cron;
pub mod fleet;
mod giving_back;
mod history;
pub mod host_name;
mod jobs;
mod keys;
mod lost_replies;
mod manual;
mod monitoring;
mod overruns;
mod pruning;
mod records;
mod simulation;
mod skips;
mod slots;
mod time_machine;
mod week;

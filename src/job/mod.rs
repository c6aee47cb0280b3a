//! The job: a process tree under a guard that ends it by a deadline, whatever happens to zklock.

mod command;
mod daemon;
mod enclosing;
mod guard;
mod handle;
mod lateness;
mod limits;
mod message;
mod phase;
mod program_name;
mod signals;
mod spawn;
mod timing;
mod tree;
mod unrelated;

pub use command::Command;
pub use handle::{Gone, Job};
pub use limits::{Leftovers, Limits};
pub use message::{Ending, Environment, Stop};
pub use program_name::names_a_job;

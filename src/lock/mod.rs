//! Locks in ZooKeeper: taking, keeping, inspecting and revoking them.

mod acquire;
pub mod browse;
mod deadlock;
mod hold;
pub mod inspect;
mod join;
mod judge;
mod layout;
mod nesting;
mod owner;
mod queue;
pub mod revoke;
pub mod walk;

pub use acquire::{Ticket, Turn};
pub use hold::{Hold, Loss};
pub use judge::Blocked;
pub use layout::{Client, Layout, Place};
pub use nesting::{HELD_VARIABLE, Nesting};
pub use owner::Owner;
pub use queue::Mode;

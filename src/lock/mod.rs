//! Locks in ZooKeeper: taking, keeping, inspecting and revoking them.
//!
//! A run takes its locks in three steps: `enqueue` joins the queues, `Queued::check_turn` is repeated until
//! nobody is in the way, and `Hold::keep` then watches for a loss.

mod blocked;
mod blockers;
pub mod browse;
pub mod claimant;
mod deadlock;
mod enqueue;
mod entry;
mod hold;
mod inside;
pub mod inspect;
mod layout;
mod loss;
mod nesting;
mod owner;
mod queue;
pub mod reservation;
pub mod revoke;
mod single;
mod turn;
pub mod walk;

pub use blocked::Blocked;
pub use enqueue::enqueue;
pub use hold::Hold;
pub use layout::{Layout, LockSpec};
pub use loss::Loss;
pub use nesting::{HELD_VARIABLE, LockRequest, Nesting};
pub use owner::{Owner, Terms};
pub use queue::Mode;
pub use turn::Turn;

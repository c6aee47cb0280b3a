//! The ways in which a run loses its lock.

use super::owner::Owner;
use crate::zk::Error;

#[derive(Debug, thiserror::Error)]
pub enum Loss {
    /// This process asked for the job to be stopped.
    #[error("the lock was broken by {}", .0.describe())]
    Broken(Box<Owner>),
    #[error("the lock was lost, as {0} was deleted")]
    Deleted(String),
    /// The reservation of this owner, which the run is inside, has ended.
    #[error("reservation '{0}' has expired, or was released or broken")]
    Unreserved(String),
    #[error("the lock was lost, as {0}")]
    Session(Error),
}

//! The ways in which a run loses its lock.

use std::fmt;

use super::owner::Owner;
use crate::zk::Error;

pub enum Loss {
    /// This process asked for the job to be stopped.
    Broken(Box<Owner>),
    /// Someone deleted this node of ours.
    Deleted(String),
    /// The reservation of this owner, which the run is inside, has ended.
    Unreserved(String),
    Session(Error),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Broken(asker) => write!(f, "the lock was broken by {}", asker.describe()),
            Self::Deleted(node) => write!(f, "the lock was lost, as {node} was deleted"),
            Self::Unreserved(owner) => write!(f, "reservation '{owner}' has expired, or was released or broken"),
            Self::Session(error) => write!(f, "the lock was lost, as {error}"),
        }
    }
}

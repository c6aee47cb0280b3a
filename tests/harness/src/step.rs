//! The words by which tests know the steps that `zklock -v` reports. Wait for one with `Running::await_step`.

/// It has a connection, which may be a later one of the same session.
pub const CONNECTED: &str = "connected to";
/// It has given up an expired session.
pub const NEW_SESSION: &str = "opening a new session";
/// It has created its nodes.
pub const QUEUED: &str = "queued as";
/// It watches a node that is ahead of it. The node's path follows, after a space.
pub const WAITING: &str = "] waiting for";
/// It has made all the requests that a wait starts with, and says who is in the way.
pub const BLOCKED: &str = "zklock: waiting: ";
/// It watches another run of its slot or key.
pub const STANDING_BY: &str = "standing by";
/// It leaves its slot or key to another run.
pub const SKIPPED: &str = "skipped";
/// It has the lock, and is starting the job.
pub const ACQUIRED: &str = "] acquired";
/// It has released the lock.
pub const CLOSED: &str = "closed the session";

//! `zklock forget`: lets a key run again, or retires a job.

use anyhow::Result;

use super::connect::Connection;
use crate::cli::ConnectionOptions;
use crate::exit::Status;
use crate::schedule::forget;
use crate::zk::Error;

/// Forgets a key, or without one all of the job's records.
pub fn forget(options: &ConnectionOptions, path: &str, key: Option<&str>) -> Result<()> {
    Connection::with(options, |connection| {
        let missing = |what: &str| Status::Failure.because(format!("{path} has no {what}"));
        let forgotten = if let Some(key) = key {
            let record = connection.retry(|zk| forget::find_key(zk, path, key))?;
            let record = record.ok_or_else(|| missing(&format!("key '{key}'; see zklock history")))?;
            connection.retry(|zk| forget::key(zk, &record))
        } else {
            let nodes = connection.retry(|zk| forget::find_all(zk, path))?;
            if nodes.is_empty() {
                return Err(missing("records; see zklock jobs"));
            }
            connection.retry(|zk| forget::all(zk, &nodes))
        };
        if let Err(Error::NotEmpty(_)) = forgotten {
            let running = key.unwrap_or(path);
            return Err(Status::Failure.because(format!("'{running}' is running; wait, or use zklock break")));
        }
        Ok(forgotten?)
    })
}

//! `zklock forget`: lets a key run again.

use anyhow::Result;

use super::connect::Connection;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::schedule::history;
use crate::zk::Error;

pub fn forget(options: &ConnectionOptions, path: &str, key: &str) -> Result<Exit> {
    Connection::with(options, |connection| {
        let record = connection.retry(|zk| history::find_key(zk, path, key))?;
        let record =
            record.ok_or_else(|| Status::Failure.because(format!("{path} has no key '{key}'; see zklock history")))?;
        match connection.retry(|zk| history::forget(zk, &record)) {
            Ok(()) => Ok(Status::Success.into()),
            Err(Error::NotEmpty(_)) => {
                Err(Status::Failure.because(format!("'{key}' is running; wait, or use zklock break")))
            }
            Err(error) => Err(error.into()),
        }
    })
}

use anyhow::Result;

use super::with_session;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::schedule::history;
use crate::zk::Error;

pub fn forget(connection: &ConnectionOptions, path: &str, key: &str) -> Result<Exit> {
    with_session(connection, |session| match history::forget(session, path, key) {
        Ok(true) => Ok(Status::Success.into()),
        Ok(false) => Err(Status::Failure.because(format!("{path} has no key '{key}'; see zklock history"))),
        Err(Error::NotEmpty(_)) => {
            Err(Status::Failure.because(format!("'{key}' is running; wait, or use zklock break")))
        }
        Err(error) => Err(error.into()),
    })
}

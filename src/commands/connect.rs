//! The connection of a command that takes no lock.

use std::time::Duration;

use anyhow::Result;

use crate::cli::ConnectionOptions;
use crate::config;
use crate::zk::{self, Client, Policy, Sessions};

/// The default, for a command that someone is waiting for.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Connection {
    sessions: Sessions,
    policy: Policy<'static>,
}

impl Connection {
    /// Connects, does a command's work, and closes the session.
    pub fn with<T>(options: &ConnectionOptions, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let settings = config::load(options, CONNECT_TIMEOUT)?;
        let policy = Policy { max_outage: Some(settings.connect_timeout), ..Policy::default() };
        let mut connection = Self { sessions: Sessions::new(&settings), policy };
        let outcome = connection.retry(|zk| zk.check_chroot()).map_err(Into::into).and_then(|()| work(&mut connection));
        connection.sessions.close_briefly();
        outcome
    }

    /// Does as `Sessions::retry`, with the command's limit on outages.
    pub fn retry<T>(&mut self, step: impl FnMut(&mut Client) -> zk::Result<T>) -> zk::Result<T> {
        self.sessions.retry(&self.policy, step)
    }
}

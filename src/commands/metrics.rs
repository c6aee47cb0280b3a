//! `zklock metrics`: prints locks and runs for Prometheus.

use anyhow::Result;

use super::connect::Connection;
use super::list;
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::report;
use crate::schedule::RECORDS_SUFFIX;
use crate::schedule::history::History;

pub fn metrics(options: &ConnectionOptions, path: &str) -> Result<Exit> {
    let text = Connection::with(options, |connection| {
        let found = list::find(connection, path)?;
        // The records of the path itself lie beside it, outside the walk.
        let below = found.record_dirs.iter().filter_map(|dir| dir.strip_suffix(RECORDS_SUFFIX));
        let mut histories = vec![];
        for lock in below.chain([path]).filter(|lock| !lock.ends_with('/')) {
            match connection.retry(|zk| History::read(zk, lock)) {
                Ok(history) if history.is_empty() => {}
                Ok(history) => histories.push((lock.to_owned(), history)),
                Err(crate::zk::Error::Denied(node)) => list::pass_over(&node),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(report::metrics::text(&found.contenders, &histories))
    })?;
    report::print(&text)?;
    Ok(Status::Success.into())
}

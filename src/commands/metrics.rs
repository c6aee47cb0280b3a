use anyhow::Result;

use super::{list, with_session};
use crate::cli::ConnectionOptions;
use crate::exit::{Exit, Status};
use crate::report;
use crate::schedule::RECORDS_SUFFIX;
use crate::schedule::history::History;

pub fn metrics(connection: &ConnectionOptions, path: &str) -> Result<Exit> {
    let text = with_session(connection, |session| {
        let found = list::find(session, path)?;
        // The records of the path itself lie beside it, outside the walk.
        let below = found.record_dirs.iter().filter_map(|dir| dir.strip_suffix(RECORDS_SUFFIX));
        let mut histories = vec![];
        for lock in below.chain([path]).filter(|lock| !lock.ends_with('/')) {
            match session.retry(|session| History::read(session, lock)) {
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

//! `zklock metrics`: prints locks and runs for Prometheus.

use anyhow::Result;

use super::connect::Connection;
use super::list;
use crate::cli::ConnectionOptions;
use crate::report;
use crate::schedule::jobs::{self, Keys};
use crate::schedule::records_dir;

pub fn metrics(options: &ConnectionOptions, path: &str) -> Result<()> {
    let text = Connection::with(options, |connection| {
        let found = list::find(connection, path)?;
        // The records of the path itself lie beside it, outside the walk.
        let dirs: Vec<_> = found.record_dirs.iter().cloned().chain([records_dir(path)]).collect();
        let mut survey = connection.retry(|zk| jobs::survey(zk, dirs.clone(), Keys::Read))?;
        survey.note_pauses(&found.contenders);
        survey.hidden.iter().filter(|node| !found.unreadable.contains(*node)).for_each(|node| list::pass_over(node));
        Ok(report::metrics::text(&found.contenders, &survey.jobs))
    })?;
    report::print(&text)
}

//! The commands: the only place where locks, schedules and jobs meet.

mod break_lock;
mod check;
mod completions;
mod forget;
mod history;
mod list;
mod metrics;
mod run;

use std::time::Duration;

use anyhow::Result;
pub use completions::complete_if_asked;

use crate::cli::{Cli, Command, ConnectionOptions};
use crate::clock::Moment;
use crate::config;
use crate::exit::Exit;
use crate::zk::Session;

pub fn dispatch(Cli { command, connection }: Cli) -> Result<Exit> {
    let connection = &connection;
    match command {
        Command::Run(arguments) => run::run(connection, &arguments),
        Command::List { path, json } => list::list(connection, &path, json),
        Command::Break { path, force } => break_lock::break_lock(connection, &path, force),
        Command::History { path, json } => history::history(connection, &path, json),
        Command::Check { path, max_age } => check::check(connection, &path, max_age),
        Command::Metrics { path } => metrics::metrics(connection, &path),
        Command::Forget { path, key } => forget::forget(connection, &path, &key),
        Command::Completions { shell } => completions::print_script(shell),
    }
}

/// Does a short command's work in a session of its own.
fn with_session<T>(connection: &ConnectionOptions, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    let mut session = Session::open(&config::load(connection, Duration::from_secs(5))?);
    let outcome = session.retry(Session::check_chroot).map_err(Into::into).and_then(|()| work(&mut session));
    // An unclosed session holds nothing that matters, and expires.
    let _ = session.close(Moment::now() + Duration::from_secs(1));
    outcome
}

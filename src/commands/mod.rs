//! The commands: the only place where locks, schedules and jobs meet.

mod break_lock;
mod check;
mod completions;
mod connect;
mod doctor;
mod forget;
mod history;
mod jobs;
mod list;
mod metrics;
mod owner;
mod release;
mod run;
mod status;
mod user;

use anyhow::Result;
pub use completions::complete_if_asked;

use crate::cli::{Cli, Command};
use crate::exit::{Exit, Status};

/// Carries out a command, and returns how zklock is to end.
pub fn dispatch(Cli { command, connection }: Cli) -> Result<Exit> {
    let connection = &connection;
    match command {
        Command::Run(arguments) => return run::run(connection, &arguments),
        Command::Acquire(arguments) => return run::reserve(connection, &arguments),
        Command::Status { path, json, wait } => return status::status(connection, &path, json, wait),
        Command::Check { path, max_age } => return check::check(connection, &path, max_age),
        Command::Doctor { path } => return doctor::doctor(connection, path.as_deref()),
        // The rest have no status of their own.
        Command::Release { path, owner } => release::release(connection, &path, owner.as_deref())?,
        Command::List { path, json } => list::list(connection, &path, json)?,
        Command::Break { path, force } => break_lock::break_lock(connection, &path, force)?,
        Command::Jobs { path, json } => jobs::jobs(connection, &path, json)?,
        Command::History { path, json } => history::history(connection, &path, json)?,
        Command::Metrics { path } => metrics::metrics(connection, &path)?,
        Command::Forget { path, key, .. } => forget::forget(connection, &path, key.as_deref())?,
        Command::Completions { shell } => completions::print_script(shell)?,
    }
    Ok(Status::Success.into())
}

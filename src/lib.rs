//! The zklock program. This is no library for others: see ARCHITECTURE.md.
#![deny(unsafe_code)]

#[macro_use]
mod log;

mod background;
pub mod cli;
mod clock;
mod commands;
mod config;
mod exit;
mod job;
mod lease;
mod lock;
mod report;
mod schedule;
#[allow(unsafe_code)]
pub mod sys;
mod text;
mod zk;

/// Parses, dispatches, prints the error, and exits.
pub fn main() -> ! {
    commands::complete_if_asked();
    let outcome = cli::parse().and_then(commands::dispatch);
    let exit = outcome.unwrap_or_else(|error| {
        warn!("{error:#}");
        exit::Status::of(&error).into()
    });
    exit.leave()
}

/// Makes the settings with which property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(2181), failure_persistence: None, ..Config::default() }
}

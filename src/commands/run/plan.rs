//! `run`'s options, checked against each other and put into the terms of locks, schedules and jobs.

use std::time::Duration;

use anyhow::Result;

use crate::cli;
use crate::exit::Status;
use crate::job::{Command, Limits};
use crate::lock::{Layout, Mode, Place};
use crate::schedule::Firing;
use crate::zk::path;

// With these, the transaction that joins the queues stays under ZooKeeper's 1 MiB, short of
// thousands of missing parents.
const MOST_PATHS: usize = 20;
const MOST_PATH_BYTES: usize = 4096;

pub struct Plan {
    pub command: Command,
    pub limits: Limits,
    /// Each lock once; the first is the one that slots belong to.
    pub places: Vec<Place>,
    pub firing: Option<Firing>,
    /// None for as long as it takes.
    pub wait: Option<Duration>,
    pub busy_status: u8,
}

impl Plan {
    pub fn new(arguments: &cli::Run) -> Result<Self> {
        let slot =
            arguments.once_per.map(|period| Firing::current_slot(period, arguments.attempts.unwrap_or(1) as usize));
        Ok(Self {
            firing: slot.transpose()?.or(arguments.once.clone().map(Firing::Key)),
            places: places(arguments).map_err(|why| Status::Usage.because(why))?,
            command: match &arguments.command {
                Some(script) if script.as_encoded_bytes().trim_ascii().is_empty() => {
                    return Err(Status::Usage.because("the command given with -c is empty"));
                }
                Some(script) => Command::in_shell(script),
                None => Command::direct(&arguments.words[0], &arguments.words[1..]),
            },
            limits: Limits {
                // As in timeout(1), zero is no limit.
                max_runtime: arguments.max_runtime.filter(|span| !span.is_zero()),
                kill_after: arguments.kill_after,
                leftovers: arguments.leftovers,
            },
            wait: arguments.nonblock.then_some(Duration::ZERO).or(arguments.wait),
            busy_status: arguments.conflict_exit_code,
        })
    }
}

fn places(arguments: &cli::Run) -> Result<Vec<Place>, String> {
    let mode = arguments.limit.map_or(if arguments.shared { Mode::Shared } else { Mode::Exclusive }, Mode::Limited);
    let mut places: Vec<Place> = vec![];
    for path in &arguments.path {
        let place = Place::new(path, arguments.layout, mode)?;
        if places.iter().all(|earlier| earlier.key() != place.key()) {
            places.push(place);
        }
        if places.len() > MOST_PATHS || places.iter().map(|place| place.path.len()).sum::<usize>() > MOST_PATH_BYTES {
            return Err(format!("a run takes at most {MOST_PATHS} paths, of {MOST_PATH_BYTES} bytes in all"));
        }
    }
    let is_below_another =
        |place: &&Place| path::lineage(place.dir()).any(|above| places.iter().any(|other| other.path == above));
    match places.iter().find(|place| place.layout == Layout::Single && is_below_another(place)) {
        Some(place) => Err(format!("with --layout single, {} cannot lie below another --path", place.path)),
        None => Ok(places),
    }
}

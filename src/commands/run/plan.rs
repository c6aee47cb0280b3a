//! `run`'s options, checked against each other and put into the terms of locks, schedules and jobs.

use std::time::Duration;

use anyhow::Result;

use crate::cli;
use crate::exit::Status;
use crate::job::{Command, Limits};
use crate::lock::{LockSpec, Mode};
use crate::schedule::{Once, Rule};
use crate::zk::path;

// With these, the transaction that joins the queues and creates all their parents stays under ZooKeeper's 1 MiB.
const MAX_PATHS: usize = 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_LEVELS: usize = 1000;

pub struct Plan {
    pub command: Command,
    pub limits: Limits,
    /// Each lock once; the first is the one that slots belong to.
    pub locks: Vec<LockSpec>,
    pub once: Option<Once>,
    /// None for as long as it takes.
    pub wait: Option<Duration>,
    pub busy_status: u8,
    pub skip_status: u8,
    /// Whether to say nothing about skips, waits or busy.
    pub is_quiet: bool,
    pub note: Option<String>,
}

impl Plan {
    pub fn new(arguments: &cli::Run) -> Result<Self> {
        Ok(Self {
            once: once(arguments)?,
            locks: locks(arguments).map_err(|why| Status::Usage.because(why))?,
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
            skip_status: arguments.skip_exit_code.unwrap_or(0),
            is_quiet: arguments.quiet,
            note: arguments.note.clone(),
        })
    }

    pub fn slot(&self) -> Option<&str> {
        self.once.as_ref().and_then(Once::due_slot)
    }
}

fn once(arguments: &cli::Run) -> Result<Option<Once>> {
    // clap would print a value that it rejects, and a pasted crontab line may hold secrets.
    let cron = arguments.cron.as_ref().map(|text| text.to_string_lossy().parse().map(Rule::Cron)).transpose();
    let cron = cron.map_err(|why| Status::Usage.because(format!("--cron: {why}")))?;
    match cron.or(arguments.once_per.map(Rule::Period)) {
        Some(rule) => Once::current_slot(&rule, arguments.attempts.unwrap_or(1) as usize, arguments.again).map(Some),
        None => Ok(arguments.once.clone().map(|key| Once::key(key, arguments.again))),
    }
}

fn locks(arguments: &cli::Run) -> Result<Vec<LockSpec>, String> {
    let mode = arguments.limit.map_or(if arguments.shared { Mode::Shared } else { Mode::Exclusive }, Mode::Limited);
    let mut locks: Vec<LockSpec> = vec![];
    for path in &arguments.path {
        let lock = LockSpec::new(path, arguments.layout, mode)?;
        if locks.iter().all(|earlier| earlier.key() != lock.key()) {
            locks.push(lock);
        }
        if locks.len() > MAX_PATHS || locks.iter().map(|lock| lock.path.len()).sum::<usize>() > MAX_PATH_BYTES {
            return Err(format!("a run takes at most {MAX_PATHS} paths, of {MAX_PATH_BYTES} bytes in all"));
        }
    }
    if locks.iter().map(|lock| lock.path.matches('/').count()).sum::<usize>() > MAX_LEVELS {
        return Err(format!("a run's paths may have at most {MAX_LEVELS} levels in all"));
    }
    let is_below_another =
        |lock: &&LockSpec| path::lineage(lock.dir()).any(|above| locks.iter().any(|other| other.path == above));
    match locks.iter().find(|lock| !lock.layout.has_queue() && is_below_another(lock)) {
        Some(lock) => Err(format!("with --layout single, {} cannot lie below another --path", lock.path)),
        None => Ok(locks),
    }
}

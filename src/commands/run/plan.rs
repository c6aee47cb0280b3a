//! `run`'s options, checked against each other and put into the terms of locks, schedules and jobs.

use std::time::Duration;

use anyhow::Result;

use super::reserve::Reserve;
use crate::cli;
use crate::commands::owner;
use crate::exit::Status;
use crate::job::{Command, Leftovers, Limits};
use crate::lock::{LockSpec, Owner, Terms};
use crate::schedule::{Once, Rule};
use crate::zk::path;

// With these, the transaction that joins the queues and creates all their parents stays under ZooKeeper's 1 MiB.
const MAX_PATHS: usize = 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_LEVELS: usize = 1000;

pub struct Plan {
    pub command: Command,
    pub limits: Limits,
    /// The locks, each listed once. Slots belong to the first.
    pub locks: Vec<LockSpec>,
    pub once: Option<Once>,
    pub queueing: cli::Queueing,
    pub skip_status: u8,
    /// The owner whose reservations the run goes inside, and whether it must have one.
    pub reservation_owner: Option<String>,
    pub needs_reservation: bool,
    /// The reservation that `zklock acquire` makes in place of running the command.
    pub reserve: Option<Reserve>,
}

impl Plan {
    pub fn new(arguments: &cli::Run) -> Result<Self> {
        if arguments.owner.is_some() {
            check_reservable(&arguments.queueing)?;
        }
        let once = once(arguments)?;
        let locks = locks(&arguments.path, &arguments.queueing).map_err(|why| Status::Usage.because(why))?;
        let command = match &arguments.command {
            Some(script) if script.as_encoded_bytes().trim_ascii().is_empty() => {
                return Err(Status::Usage.because("the command given with -c is empty"));
            }
            Some(script) => Command::in_shell(script),
            None => Command::direct(&arguments.words[0], &arguments.words[1..]),
        };
        // As in timeout(1), zero is no limit.
        let max_runtime = arguments.max_runtime.filter(|span| !span.is_zero());
        let limits = Limits { max_runtime, kill_after: arguments.kill_after, leftovers: arguments.leftovers };
        Ok(Self {
            command,
            limits,
            locks,
            once,
            queueing: arguments.queueing.clone(),
            skip_status: arguments.skip_exit_code.unwrap_or(0),
            reservation_owner: owner::given(arguments.owner.as_deref())?,
            needs_reservation: arguments.owner.is_some(),
            reserve: None,
        })
    }

    pub fn to_reserve(cli::Acquire { path, ttl, owner, queueing }: &cli::Acquire) -> Result<Self> {
        check_reservable(queueing)?;
        let owner = owner::given(owner.as_deref())?.map_or_else(owner::unique, Ok)?;
        let lock = LockSpec { path: path.clone(), layout: queueing.layout, mode: queueing.mode(), reserves: true };
        Ok(Self {
            command: Command::direct("zklock acquire".as_ref(), &[]),
            limits: Limits { max_runtime: None, kill_after: Duration::ZERO, leftovers: Leftovers::Wait },
            locks: vec![lock],
            once: None,
            queueing: queueing.clone(),
            skip_status: 0,
            reservation_owner: None,
            needs_reservation: false,
            reserve: Some(Reserve::new(Terms::new(owner, ttl.0))),
        })
    }

    /// Makes what the run's nodes will say about it.
    pub fn owner(&self, user: String) -> Owner {
        let mut owner =
            Owner::this_process(user, &self.command.name, self.queueing.note.as_deref(), self.limits.kill_after);
        owner.reservation = self.reserve.as_ref().map(|reserve| reserve.terms.clone());
        owner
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

fn check_reservable(queueing: &cli::Queueing) -> Result<()> {
    let layout = queueing.layout;
    let refusal = || Status::Usage.because(format!("--layout {layout} has no reservations; only universal has"));
    layout.is_own().then_some(()).ok_or_else(refusal)
}

fn locks(paths: &[String], queueing: &cli::Queueing) -> Result<Vec<LockSpec>, String> {
    let mut locks: Vec<LockSpec> = vec![];
    for path in paths {
        let lock = LockSpec::new(path, queueing.layout, queueing.mode())?;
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

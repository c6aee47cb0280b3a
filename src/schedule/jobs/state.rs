//! How a job is doing, judged from its newest records and the time.

use jiff::Timestamp;
use serde::Serialize;

use crate::lock::inspect::Contender;
use crate::schedule::history::Stored;
use crate::schedule::missed::{Calendar, next_missed_at};
use crate::schedule::recent::Recent;
use crate::schedule::rule::MAX_DELAY;
use crate::schedule::run::{Outcome, Run};

/// What has been read of one job.
#[derive(Default)]
pub(super) struct Reading {
    pub recent: Recent,
    /// The slot that was claimed last, and the zxid of that claim.
    pub latest: Option<(String, i64)>,
    /// The paths to read in the next round.
    pub wanted: Vec<String>,
    pub is_hidden: bool,
}

/// How a job is doing. Trouble sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Failed,
    Missed,
    /// Its newest record is damaged, from a newer version, or hidden by an ACL.
    Unknown,
    Paused,
    Waiting,
    Running,
    Ok,
}

pub struct Job {
    pub path: String,
    /// The cron expression or the period. None if the job has only keys, or its state is unknown.
    pub schedule: Option<String>,
    pub last_run: Option<Run>,
    pub last_success_at: Option<Timestamp>,
    /// The duration and the status of the run that ended last.
    pub last_end: (Option<f64>, Option<i32>),
    pub next_due_at: Option<Timestamp>,
    /// The reservation that holds its lock now.
    pub paused_by: Option<Contender>,
    recorded_state: State,
}

impl Job {
    /// Judges a job by what was read of it, or returns None if no record was found.
    pub(super) fn new(path: &str, reading: &Reading, now: Timestamp) -> Option<Self> {
        let mut job = Self {
            path: path.into(),
            schedule: None,
            last_run: None,
            last_success_at: reading.recent.last_success_at(),
            last_end: reading.recent.last_end(),
            next_due_at: None,
            paused_by: None,
            recorded_state: State::Unknown,
        };
        let newest = if reading.is_hidden { None } else { Some(newest(reading)?) };
        let Some((stored, record)) = newest.and_then(|stored| Some((stored, stored.record.as_ref()?))) else {
            return Some(job);
        };
        job.last_run = record.runs.iter().rfind(|run| !run.is_unstarted_rerun()).or(record.runs.last()).cloned();
        job.schedule = record.schedule.text().map(Into::into);
        job.next_due_at = record.slot_ends_at.and_then(|ends_at| {
            if ends_at > now { Some(ends_at) } else { Calendar::after(&stored.label, record)?.next_due_at(now) }
        });
        let missed_at = match &job.last_run {
            Some(_) => next_missed_at(record),
            // The job's only claim was given back, so that slot itself is still to run.
            None if record.schedule.cron.is_some() => record.slot_ends_at.min(Some(stored.written_at + MAX_DELAY)),
            None => record.slot_ends_at,
        };
        job.recorded_state = match job.last_run.as_ref().map(|run| run.outcome) {
            _ if missed_at.is_some_and(|from| from <= now) => State::Missed,
            Some(Outcome::Succeeded) => State::Ok,
            Some(Outcome::Running) => State::Running,
            Some(Outcome::Waiting) | None => State::Waiting,
            // A firing that was paused leaves the job as it was.
            Some(Outcome::Paused) if job.last_end.1.is_none_or(|status| status == 0) => State::Ok,
            Some(_) => State::Failed,
        };
        Some(job)
    }

    pub fn state(&self) -> State {
        if self.paused_by.is_some() && self.recorded_state != State::Running {
            State::Paused
        } else {
            self.recorded_state
        }
    }

    /// Tells whether the job has a schedule, or may have one.
    pub fn is_scheduled(&self) -> bool {
        self.schedule.is_some() || self.recorded_state == State::Unknown
    }
}

/// Picks the record that speaks for the job: its newest slot that has a run, or else the key that was written last.
fn newest(reading: &Reading) -> Option<&Stored> {
    let records = &reading.recent.records;
    let slots = || records.iter().filter(|stored| stored.is_slot && !stored.is_given_back());
    let claimed_at = |stored: &Stored| match &reading.latest {
        Some((slot, zxid)) if *slot == stored.label => *zxid,
        _ => stored.czxid,
    };
    let Some(claimed_last) = slots().max_by_key(|stored| claimed_at(stored)) else {
        let unrun = records.iter().filter(|stored| stored.is_slot || !stored.is_given_back());
        return unrun.max_by_key(|stored| (stored.is_slot, stored.mzxid));
    };
    let Some(current) = &claimed_last.record else { return Some(claimed_last) };
    // A host whose clock is behind may have claimed an earlier slot later.
    let alike = slots().filter_map(|stored| {
        let record = stored.record.as_ref().filter(|record| record.schedule.agrees_with(&current.schedule))?;
        Some((stored, record.slot_ends_at))
    });
    alike.max_by_key(|&(_, ends_at)| ends_at).map(|(stored, _)| stored)
}

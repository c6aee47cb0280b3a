//! Checks that jobs exclude each other and that tokens rise, by what the kernel shows of the jobs.
//!
//! Each job waits at its start until this check has seen which others live at that moment.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::findings::{Finding, Findings};
use crate::faults::probe::Probe;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Exclusive,
    Shared,
    OneOfTwo,
}

/// This is a job, and the locks that it must hold while it lives.
pub struct Job {
    pub probe: Probe,
    /// The report counts acquisitions under this name.
    kind: &'static str,
    locks: Vec<String>,
    mode: Mode,
    started: OnceLock<Instant>,
    is_cut_off: AtomicBool,
}

impl Job {
    pub fn new(probe: Probe, kind: &'static str, locks: Vec<String>, mode: Mode) -> Arc<Self> {
        Arc::new(Self { probe, kind, locks, mode, started: OnceLock::new(), is_cut_off: false.into() })
    }

    /// Returns the time at which the checks saw the job start.
    pub fn started(&self) -> Option<Instant> {
        self.started.get().copied()
    }

    /// Tells whether the job has started and has not reached the end of its work.
    pub fn is_unfinished(&self) -> bool {
        self.started().is_some() && !self.probe.has_finished()
    }

    /// Notes whether the job's zklock is unable to release, so that only an expiry can pass the lock on.
    pub fn set_cut_off(&self, is_cut_off: bool) {
        self.is_cut_off.store(is_cut_off, Relaxed);
    }

    /// Notes the job's start, and returns true the first time.
    pub(super) fn mark_started(&self) -> bool {
        self.started.set(Instant::now()).is_ok()
    }

    fn excludes(&self, other: &Job) -> bool {
        self.mode != other.mode || self.mode == Mode::Exclusive
    }
}

#[derive(Default)]
pub struct Exclusion {
    /// These jobs were alive or cut off at the last start.
    jobs: Vec<Arc<Job>>,
    /// This holds the token of each lock's last exclusive holder.
    tokens: HashMap<String, i64>,
    acquisitions: BTreeMap<&'static str, u64>,
    longest_wait: Duration,
    /// Each is the time from a cut-off job's death to its successor's start.
    margins: Vec<Duration>,
}

impl Exclusion {
    /// Checks a job that has just started against the other jobs on each of its locks.
    pub fn check_start(&mut self, job: &Arc<Job>, token: i64, launched: Instant, findings: &Findings) {
        job.locks.iter().for_each(|lock| self.check_lock(job, lock, token, findings));
        self.jobs.retain(|other| other.probe.is_alive() || other.is_cut_off.load(Relaxed));
        self.jobs.push(job.clone());
        *self.acquisitions.entry(job.kind).or_default() += 1;
        self.longest_wait = launched.elapsed().max(self.longest_wait);
    }

    pub fn acquisitions(&self) -> u64 {
        self.acquisitions.values().sum()
    }

    fn check_lock(&mut self, job: &Job, lock: &String, token: i64, findings: &Findings) {
        let others: Vec<_> = self.jobs.iter().filter(|other| other.locks.contains(lock)).collect();
        let living: Vec<_> = others.iter().filter(|other| other.probe.is_alive()).collect();
        // If the new job still lives, it lived together with those. If not, it may be older than they are.
        if !job.probe.is_alive() {
            return;
        }
        if living.iter().any(|other| other.excludes(job)) || (job.mode == Mode::OneOfTwo && living.len() >= 2) {
            let modes: Vec<_> = living.iter().map(|other| other.mode).collect();
            findings.add(Finding::Overlap, format!("{lock}: {:?} started beside {modes:?}", job.mode));
        }
        let expired = others.iter().filter(|other| other.is_cut_off.load(Relaxed) && other.excludes(job));
        for (other, died) in expired.filter_map(|other| Some((other, other.probe.died()?))) {
            other.set_cut_off(false);
            self.margins.push(died.elapsed());
        }
        // Runs that borrow their enclosing job's lock have its token.
        let least = |last: i64| last + i64::from(!lock.contains(" inside "));
        if job.mode == Mode::Exclusive
            && let Some(last) = self.tokens.insert(lock.clone(), token).filter(|&last| token < least(last))
        {
            findings.add(Finding::TokenOutOfOrder, format!("{lock}: {token} after {last}"));
        }
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} acquisitions: {:?}", self.acquisitions(), self.acquisitions)?;
        write!(f, "longest wait: {:.1?}", self.longest_wait)?;
        if let Some(smallest) = self.margins.iter().min() {
            write!(f, "; smallest margin in {} takeovers by expiry: {smallest:.0?}", self.margins.len())?;
        }
        Ok(())
    }
}

//! Checks the scheduled jobs: no slot or key runs too often, is lost in silence, or is falsely recorded as a success.
//!
//! A job tells its slot. A start that ran no job may belong to any slot between its launch and its end.
//! Of zklock's history only the successes are read, and its messages count only as having been given.

use std::collections::BTreeMap;
use std::fmt;

use harness::{Launch, Scene};
use jiff::Timestamp;

use super::findings::{Finding, Findings};
use super::statuses::OVERRUN;
use crate::faults::chaos::fault::LONG_SESSION;
use crate::faults::chaos::run::{Exposure, Report};
use crate::faults::chaos::workload::{Once, scheduled_paths};

#[derive(Default)]
pub struct Slots {
    /// These are the starts of each scheduled job, by its path.
    starts: BTreeMap<String, Vec<Start>>,
    slots_run: usize,
    skips_checked: usize,
    successes_checked: usize,
}

/// This is one start of a scheduled job.
struct Start {
    run: Report,
    once: Once,
    /// The start belongs to one of these slots or keys, which are named as `zklock history` names them.
    possible_slots: Vec<String>,
}

impl Start {
    fn new(run: Report, once: Once) -> Self {
        let possible_slots = match once {
            Once::PerKey(ref key) => vec![key.clone()],
            Once::PerSlot { period_ms, .. } => {
                // A start that is up to a tenth of the period early counts for the coming slot.
                let number = |time: Timestamp| (time.as_millisecond() + period_ms / 10) / period_ms;
                let name = |number| Timestamp::from_millisecond(number * period_ms).unwrap().to_string();
                (number(run.launched_at)..=number(run.ended_at)).map(name).collect()
            }
        };
        Self { run, once, possible_slots }
    }

    /// Returns the slot or key in which the job ran, if it did.
    fn slot_run(&self) -> Option<&String> {
        self.run.started.and(self.run.slot.as_ref().or(self.possible_slots.first()))
    }

    fn is_silent_skip(&self) -> bool {
        self.run.started.is_none() && self.run.code() == Some(0) && self.run.stderr.is_empty()
    }

    /// Tells whether this start ran the slot, or may have told its user that the slot did not run.
    fn accounts_for(&self, slot: &String) -> bool {
        match self.slot_run() {
            Some(run) => run == slot,
            None => !self.is_silent_skip() && self.possible_slots.contains(slot),
        }
    }

    /// Tells whether this start may have had a place in the lock's queue during another run.
    fn may_have_blocked(&self, other: &Report) -> bool {
        // After a fault, its nodes may have stayed until its session expired.
        let is_undisturbed = self.run.exposure() == Exposure::NoFault;
        let gone_at = if is_undisturbed { self.run.ended_at } else { self.run.ended_at + LONG_SESSION };
        !self.is_silent_skip() && self.run.launched_at < other.ended_at && other.launched_at < gone_at
    }
}

impl Slots {
    /// Keeps the report of a scheduled run, and ignores any other.
    pub fn add(&mut self, mut run: Report) {
        if let Some(firing) = run.firing.take() {
            self.starts.entry(firing.path).or_default().push(Start::new(run, firing.once));
        }
    }

    pub fn check(&mut self, scene: &Scene, findings: &Findings) {
        for path in scheduled_paths(scene) {
            let starts = self.starts.remove(&path).unwrap_or_default();
            let mut runs = BTreeMap::<_, Vec<_>>::new();
            for (start, slot) in starts.iter().filter_map(|start| Some((start, start.slot_run()?))) {
                runs.entry(slot.as_str()).or_default().push(start);
            }
            for (slot, runs) in &mut runs {
                runs.sort_by_key(|start| start.run.token);
                check_not_doubled(slot, runs, findings);
            }
            self.slots_run += runs.len();
            for start in starts.iter().filter(|start| start.run.started.is_none()) {
                self.check_cause_not_to_run(start, &starts, findings);
            }
            self.check_history(scene, &path, &runs, findings);
        }
    }

    pub fn assert_enough_was_checked(&self) {
        assert!(self.slots_run > 0 && self.successes_checked > 0, "no scheduled job succeeded");
    }

    /// Checks that a start which ran no job had cause to skip, or to report an overrun.
    fn check_cause_not_to_run(&mut self, start: &Start, all: &[Start], findings: &Findings) {
        let mut others = all.iter().filter(|other| !std::ptr::eq(*other, start));
        let (finding, has_cause) = match (&start.once, start.run.code()) {
            // Status 0 says that the key has succeeded, whatever faults there were.
            (Once::PerKey(key), Some(0)) => {
                let mut earlier = others.filter(|other| other.run.launched_at < start.run.ended_at);
                (Finding::FalseSuccess, earlier.any(|other| other.slot_run() == Some(key) && other.run.job_succeeded()))
            }
            (_, Some(0)) if start.run.must_survive() && start.is_silent_skip() => {
                let accounts = |other: &Start| start.possible_slots.iter().any(|slot| other.accounts_for(slot));
                (Finding::LostSlot, others.any(accounts))
            }
            (_, Some(OVERRUN)) if start.run.must_survive() => {
                let outlasted_slot = start.possible_slots.len() > 1;
                (Finding::NeedlessStop, outlasted_slot && others.any(|other| other.may_have_blocked(&start.run)))
            }
            _ => return,
        };
        self.skips_checked += 1;
        if !has_cause {
            findings.add(finding, format!("no other start explains {:?}: {}", start.possible_slots, start.run));
        }
    }

    /// Checks that each success in the job's history is one that a job really had.
    fn check_history(&mut self, scene: &Scene, path: &str, runs: &BTreeMap<&str, Vec<&Start>>, findings: &Findings) {
        let history = scene.zklock(&format!("history {path} --json")).finish().json();
        for row in history.iter().filter(|row| row["outcome"] == "succeeded") {
            let runs = runs.get(row["slot"].as_str().unwrap());
            if !runs.is_some_and(|runs| runs.iter().any(|start| start.run.job_succeeded())) {
                findings.add(Finding::FalseSuccess, format!("no job finished, but the history of {path} has {row}"));
            }
            self.successes_checked += 1;
        }
    }
}

/// Checks the runs of one slot or key, which are in the order of their tokens.
fn check_not_doubled(slot: &str, runs: &[&Start], findings: &Findings) {
    let (last, earlier) = runs.split_last().unwrap();
    let has_too_many = matches!(last.once, Once::PerSlot { attempts, .. } if runs.len() > attempts);
    // A host that a fault stopped between its success and the record of it may cause one more run.
    let follows_success = earlier.iter().any(|start| start.run.job_succeeded() && start.run.must_survive());
    // Such a run takes a slot away from the hosts that fire in it.
    let has_wrong_slot = runs.iter().any(|start| !start.possible_slots.iter().any(|possible| possible == slot));
    if has_too_many || follows_success || has_wrong_slot {
        let runs: String = runs.iter().map(|start| format!("\n  {}", start.run)).collect();
        findings.add(Finding::DoubledSlot, format!("{slot} had these runs:{runs}"));
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { slots_run, skips_checked, successes_checked, .. } = self;
        write!(f, "{slots_run} slots and keys ran; ")?;
        write!(f, "checked {skips_checked} skips and overruns, and {successes_checked} recorded successes")
    }
}

//! The checks of a chaos run. They share no code with zklock, and nothing that it says excuses a failure.

mod exclusion;
mod findings;
mod leftovers;
mod slots;
mod statuses;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use harness::Scene;

use self::exclusion::Exclusion;
pub use self::exclusion::{Job, Mode};
pub use self::findings::Finding;
use self::findings::Findings;
use self::slots::Slots;
use self::statuses::Statuses;
use super::run::Report;

#[derive(Default)]
pub struct Checks {
    pub findings: Findings,
    exclusion: Mutex<Exclusion>,
    statuses: Mutex<Statuses>,
    slots: Mutex<Slots>,
}

impl Checks {
    /// Notes the moment of a job's death, and checks its start the first time that it is seen.
    pub fn observe(&self, job: &Arc<Job>, launched: Instant) {
        if let Some(token) = job.probe.token().filter(|_| job.mark_started()) {
            self.exclusion.lock().unwrap().check_start(job, token, launched, &self.findings);
        }
    }

    /// Checks a run that has ended, and keeps a scheduled one for the checks at the end.
    pub fn check_run(&self, report: Report) {
        self.statuses.lock().unwrap().check(&report, &self.findings);
        self.slots.lock().unwrap().add(report);
    }

    /// Makes the checks that need every run to have ended.
    pub fn check_at_end(&self, scene: &Scene) {
        leftovers::check(scene, &self.findings);
        self.slots.lock().unwrap().check(scene, &self.findings);
    }

    pub fn acquisitions(&self) -> u64 {
        self.exclusion.lock().unwrap().acquisitions()
    }

    /// Fails a chaos run that passed only because its checks had too little to judge.
    pub fn assert_enough_was_checked(&self) {
        self.statuses.lock().unwrap().assert_enough_was_checked();
        self.slots.lock().unwrap().assert_enough_was_checked();
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.exclusion.lock().unwrap())?;
        writeln!(f, "{}", self.statuses.lock().unwrap())?;
        writeln!(f, "{}", self.slots.lock().unwrap())?;
        write!(f, "{}", self.findings)
    }
}

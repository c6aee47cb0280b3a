//! Checks each run's exit status against what its job did, and against the faults that it met.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::process::ExitStatusExt;

use super::findings::{Finding, Findings};
use crate::faults::chaos::fault::Kind;
use crate::faults::chaos::run::{Exposure, Report};
use crate::faults::chaos::workload::{Firing, Once};

/// A scheduled run exits with this status when its slot ends before the lock is free.
pub const OVERRUN: i32 = 1;
const UNREACHABLE: i32 = 69;
const LOCK_LOST: i32 = 75;
const TERMINATED: i32 = 128 + libc::SIGTERM;

#[derive(Default)]
pub struct Statuses {
    statuses: BTreeMap<String, u64>,
    exposures: BTreeMap<Exposure, u64>,
    /// This counts, for each kind of fault, the runs that met it and had to survive.
    judged_under: BTreeMap<Kind, u64>,
}

impl Statuses {
    pub fn check(&mut self, run: &Report, findings: &Findings) {
        if let Some(finding) = judge(run) {
            findings.add(finding, run);
        }
        *self.statuses.entry(run.code().map_or("killed".into(), |code| code.to_string())).or_default() += 1;
        *self.exposures.entry(run.exposure()).or_default() += 1;
        if run.must_survive() {
            let kinds = run.own_faults.iter().map(|fault| fault.kind).chain(run.windows.iter().map(|it| it.kind));
            kinds.for_each(|kind| *self.judged_under.entry(kind).or_default() += 1);
        }
    }

    pub fn assert_enough_was_checked(&self) {
        assert!(self.judged() * 2 > self.exposures.values().sum(), "most runs had an excuse to stop");
        assert!(self.count(Exposure::SurvivableFault) > 0, "no run had to survive a fault");
    }

    fn judged(&self) -> u64 {
        self.count(Exposure::NoFault) + self.count(Exposure::SurvivableFault)
    }

    fn count(&self, exposure: Exposure) -> u64 {
        self.exposures.get(&exposure).copied().unwrap_or(0)
    }
}

/// Returns what is wrong with the way in which a run ended.
fn judge(run: &Report) -> Option<Finding> {
    let Some(status) = run.status else { return Some(Finding::Stuck) };
    let has_started = run.started.is_some();
    let ended_normally = match (status.code(), &run.firing) {
        (Some(code), _) if has_started => code == run.exit_code_of_job && run.has_finished,
        // Whether there was cause to skip, or to give a slot up, is for the check of slots to say.
        (Some(0), Some(_)) | (Some(OVERRUN), Some(Firing { once: Once::PerSlot { .. }, .. })) => true,
        _ => false,
    };
    if status.success() && !ended_normally {
        return Some(Finding::FalseSuccess);
    } else if run.must_survive() {
        return (!ended_normally || run.has_unfinished_job).then_some(Finding::NeedlessStop);
    }
    let fits_fault = match (status.code(), status.signal()) {
        (Some(LOCK_LOST), _) => true,
        (Some(UNREACHABLE), _) => !has_started,
        (_, Some(libc::SIGKILL)) => run.met(Kind::is_kill),
        (Some(TERMINATED), _) | (_, Some(libc::SIGTERM)) => run.met(Kind::is_term),
        _ => false,
    };
    (!ended_normally && !fits_fault).then_some(Finding::WrongStatus)
}

impl fmt::Display for Statuses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [survivable, picked, outage] =
            [Exposure::SurvivableFault, Exposure::PickedToStop, Exposure::LongOutage].map(|it| self.count(it));
        writeln!(f, "exit statuses: {:?}", self.statuses)?;
        write!(f, "{} runs were judged for needless stops, ", self.judged())?;
        writeln!(f, "of which {survivable} met a survivable fault: {:?}", self.judged_under)?;
        write!(f, "not judged: {picked} that were picked to stop, and {outage} that met too long an outage")
    }
}

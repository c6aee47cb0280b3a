//! Judges the run by what the kernel shows of the jobs. It believes nothing that zklock says.
//!
//! Each job waits at its start until the checker has seen which others live at that moment.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitStatus;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use harness::{Nodes, Scene};

use crate::faults::probe::Probe;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Exclusive,
    Shared,
    OneOfTwo,
}

pub struct Job {
    pub probe: Probe,
    /// Its zklock cannot release, so only the session's expiry can pass the lock on.
    pub is_cut_off: AtomicBool,
    is_observed: AtomicBool,
    kind: &'static str,
    locks: Vec<String>,
    mode: Mode,
}

impl Job {
    pub fn new(probe: Probe, kind: &'static str, locks: Vec<String>, mode: Mode) -> Arc<Self> {
        Arc::new(Self { probe, is_cut_off: false.into(), is_observed: false.into(), kind, locks, mode })
    }

    pub fn has_started(&self) -> bool {
        self.is_observed.load(Relaxed)
    }

    fn excludes(&self, other: &Job) -> bool {
        self.mode != other.mode || self.mode == Mode::Exclusive
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Overlap,
    TokenOutOfOrder,
    Stuck,
    Leftover,
    WrongStatus,
}

#[derive(Default)]
pub struct Checker(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    jobs: Vec<Arc<Job>>,
    /// Of each lock's last exclusive holder.
    tokens: HashMap<String, i64>,
    findings: Vec<Finding>,
    acquisitions: BTreeMap<&'static str, u64>,
    statuses: BTreeMap<String, u64>,
    margins: Vec<Duration>,
    longest_waits: BTreeMap<&'static str, Duration>,
}

impl Ledger {
    fn report(&mut self, finding: Finding, details: String) {
        println!("{finding:?}: {details}");
        self.findings.push(finding);
    }

    fn admit(&mut self, job: &Job, lock: &String, token: i64) {
        let others: Vec<_> = self.jobs.iter().filter(|other| other.locks.contains(lock)).cloned().collect();
        let living: Vec<_> = others.iter().filter(|other| other.probe.is_alive()).collect();
        // If the new job still lives, it lived together with those. If not, it may be older than they are.
        if !job.probe.is_alive() {
            return;
        }
        if living.iter().any(|other| other.excludes(job)) || (job.mode == Mode::OneOfTwo && living.len() >= 2) {
            let modes: Vec<_> = living.iter().map(|other| other.mode).collect();
            self.report(Finding::Overlap, format!("{lock}: {:?} started beside {modes:?}", job.mode));
        }
        let expired = others.iter().filter(|other| other.is_cut_off.load(Relaxed) && other.excludes(job));
        for (other, died) in expired.filter_map(|other| Some((other, other.probe.died()?))) {
            other.is_cut_off.store(false, Relaxed);
            self.margins.push(died.elapsed());
        }
        // Runs that borrow their enclosing job's lock have its token.
        let least = |last: i64| last + i64::from(!lock.contains(" inside "));
        if job.mode == Mode::Exclusive
            && let Some(last) = self.tokens.insert(lock.clone(), token).filter(|&last| token < least(last))
        {
            self.report(Finding::TokenOutOfOrder, format!("{lock}: {token} after {last}"));
        }
    }
}

impl Checker {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap()
    }

    /// Notes a job's start, once, and the moment of its death.
    pub fn observe(&self, job: &Arc<Job>, launched: Instant) {
        let Some(token) = job.probe.token() else { return };
        job.probe.died();
        if job.is_observed.swap(true, Relaxed) {
            return;
        }
        let mut ledger = self.ledger();
        job.locks.iter().for_each(|lock| ledger.admit(job, lock, token));
        ledger.jobs.retain(|other| other.probe.is_alive() || other.is_cut_off.load(Relaxed));
        ledger.jobs.push(job.clone());
        *ledger.acquisitions.entry(job.kind).or_default() += 1;
        let longest = ledger.longest_waits.entry(job.kind).or_default();
        *longest = launched.elapsed().max(*longest);
    }

    pub fn count_status(&self, status: ExitStatus) {
        let name = status.code().map_or("killed".into(), |code| code.to_string());
        *self.ledger().statuses.entry(name).or_default() += 1;
    }

    pub fn report(&self, finding: Finding, details: String) {
        self.ledger().report(finding, details);
    }

    pub fn acquisitions(&self) -> u64 {
        self.ledger().acquisitions.values().sum()
    }

    pub fn is_content(&self) -> bool {
        self.ledger().findings.is_empty()
    }

    /// Guards may still be cleaning up, sessions expiring, and the server sweeping empty parents.
    pub fn look_for_leftovers(&self, scene: &Scene) {
        let leftovers = || [processes_in(scene), nodes_at(scene.nodes(), scene.root())].concat();
        let start = Instant::now();
        while !leftovers().is_empty() && start.elapsed() < Duration::from_secs(20) {
            std::thread::sleep(Duration::from_millis(100));
        }
        leftovers().into_iter().for_each(|leftover| self.report(Finding::Leftover, leftover));
    }
}

/// Every zklock, guard and job works in the scene's directory.
fn processes_in(scene: &Scene) -> Vec<String> {
    let dir = scene.file("").canonicalize().unwrap();
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = processes.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == dir));
    ours.filter_map(|process| fs::read_to_string(process.join("stat")).ok()).collect()
}

fn nodes_at(nodes: &Nodes, path: &str) -> Vec<String> {
    let below = nodes.children(path).into_iter().flat_map(|child| nodes_at(nodes, &format!("{path}/{child}")));
    below.chain(nodes.exists(path).then(|| path.into())).collect()
}

impl fmt::Display for Checker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use Finding::*;
        let ledger = self.ledger();
        writeln!(f, "{} acquisitions: {:?}", ledger.acquisitions.values().sum::<u64>(), ledger.acquisitions)?;
        writeln!(f, "exit statuses: {:?}; longest waits: {:.1?}", ledger.statuses, ledger.longest_waits)?;
        if let Some(smallest) = ledger.margins.iter().min() {
            writeln!(f, "smallest margin in {} takeovers by expiry: {smallest:.0?}", ledger.margins.len())?;
        }
        let [overlaps, tokens, stuck, leftovers, statuses] = [Overlap, TokenOutOfOrder, Stuck, Leftover, WrongStatus]
            .map(|kind| ledger.findings.iter().filter(|&&finding| finding == kind).count());
        write!(f, "{overlaps} overlaps, {tokens} tokens out of order, {stuck} stuck locks, ")?;
        write!(f, "{leftovers} leftovers, {statuses} wrong statuses")
    }
}

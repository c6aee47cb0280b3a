//! What the contenders run: every kind of lock and layout, with jobs that are hard to kill.

use std::sync::Arc;

use fastrand::Rng;
use harness::Scene;

use super::checker::{Job, Mode};
use crate::faults::probe::{AWAIT_END, Probe};

/// Each lock's layout. Contenders with several paths, and nested ones, join neighbours `2n` and `2n + 1`.
const LOCKS: [&str; 8] =
    ["universal", "universal", "sequence", "sibling", "universal", "universal", "single", "universal"];

/// A command line, and its jobs: the outermost first.
pub struct Run {
    pub options: String,
    pub script: String,
    pub jobs: Vec<Arc<Job>>,
}

pub fn choose(scene: &Scene, contender: usize, rng: &mut Rng) -> Run {
    let lock = contender % LOCKS.len();
    let (layout, neighbour) = (LOCKS[lock], lock ^ 1);
    let path = |lock| format!("{}{lock}", scene.path);
    let (mode, mut kind, flag) = match rng.u8(..if layout == "universal" { 3 } else { 1 }) {
        0 => (Mode::Exclusive, layout, ""),
        1 => (Mode::Shared, "--shared", "--shared"),
        _ => (Mode::OneOfTwo, "--limit", "--limit 2"),
    };
    let mut options = format!("--layout {layout} {flag} --session-timeout {}", rng.u8(2..=3));
    let mut paths = vec![path(lock)];
    if LOCKS[neighbour] == layout && rng.u8(..5) == 0 {
        paths.insert(rng.usize(..2), path(neighbour));
        kind = "several paths";
    }
    paths.iter().for_each(|path| options += &format!(" -p {path}"));
    let is_single_path = paths.len() == 1;
    let mut jobs = vec![Job::new(Probe::new(scene), kind, paths, mode)];
    let mut script = jobs[0].probe.prologue(6);

    if rng.bool() {
        // It outlives the command for a moment, and the lock has to wait for that.
        script += &format!("; (setsid sh -c '{AWAIT_END}; sleep 0.01' &)");
        options += if rng.bool() { " --leftovers wait-all" } else { " --leftovers kill" };
    }
    let nested = match rng.u8(..20) {
        // Two runs inside the job take turns at the job's own lock.
        0 if mode == Mode::Exclusive => vec![(lock, format!("{} inside {}", path(lock), rng.u64(..))); 2],
        // This can close a cycle of waits, and must then give up.
        1 if is_single_path && LOCKS[neighbour] == layout => vec![(neighbour, path(neighbour))],
        _ => vec![],
    };
    script += ";";
    for (lock, name) in nested {
        let job = Job::new(Probe::new(scene), "nested", vec![name], Mode::Exclusive);
        let inner = shlex::try_quote(&format!("{}; {AWAIT_END}", job.probe.prologue(7))).unwrap().into_owned();
        script += &format!(" zklock run -p {} --layout {layout} --session-timeout 3 -c {inner} &", path(lock));
        jobs.push(job);
    }
    Run { options, script: format!("{script} {AWAIT_END}; wait"), jobs }
}

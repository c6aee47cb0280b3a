//! Scheduled runs: all contenders fire the same few jobs, at random moments.

use fastrand::Rng;
use harness::Scene;

use super::{Shape, Workload};
use crate::faults::chaos::World;
use crate::faults::chaos::checks::{Job, Mode};
use crate::faults::probe::Probe;

/// A job that fails on purpose exits with this code, which zklock never uses for itself.
const FAILURE: i32 = 3;
/// `--once` gets a new key after this many acquisitions, which leaves each key a few starts.
const ACQUISITIONS_PER_KEY: u64 = 40;
const NAMES: [&str; 3] = ["--once-per", "--attempts", "--once"];

/// A firing is one start of a scheduled job.
#[derive(Clone)]
pub struct Firing {
    pub path: String,
    pub once: Once,
}

/// This says how often a scheduled job may run.
#[derive(Clone)]
pub enum Once {
    PerSlot { period_ms: i64, attempts: usize },
    PerKey(String),
}

/// Returns the lock path of each scheduled job.
pub fn scheduled_paths(scene: &Scene) -> [String; 3] {
    NAMES.map(|name| format!("{}/{}", scene.root(), name.trim_start_matches('-')))
}

/// Chooses a firing of one of the scheduled jobs. Nearly half will fail if it runs.
pub fn choose(world: &World, shape: Shape, rng: &mut Rng) -> Workload {
    let index = rng.usize(..NAMES.len());
    let once = match index {
        0 => Once::PerSlot { period_ms: 500, attempts: 1 },
        1 => Once::PerSlot { period_ms: 1000, attempts: 2 },
        _ => Once::PerKey(format!("key{}", world.checks.acquisitions() / ACQUISITIONS_PER_KEY)),
    };
    let path = scheduled_paths(&world.scene)[index].clone();
    let options = match &once {
        Once::PerSlot { period_ms, attempts: 1 } => format!("-p {path} --once-per {period_ms}ms"),
        Once::PerSlot { period_ms, attempts } => format!("-p {path} --once-per {period_ms}ms --attempts {attempts}"),
        Once::PerKey(key) => format!("-p {path} --once {key}"),
    };
    let exit_code = if shape != Shape::Background && rng.bool() { FAILURE } else { 0 };
    let job = Job::new(Probe::new(&world.scene), NAMES[index], vec![path.clone()], Mode::Exclusive);
    let script = shape.script(&job.probe, "", exit_code);
    Workload { reservation: None, options, script, exit_code, jobs: vec![job], firing: Some(Firing { path, once }) }
}

//! Plain runs: every kind of lock and layout, with jobs that are hard to kill.

use fastrand::Rng;
use harness::{Proxy, Scene};

use super::{Shape, Workload};
use crate::faults::chaos::World;
use crate::faults::chaos::checks::{Job, Mode};
use crate::faults::chaos::reservation::Reservation;
use crate::faults::probe::{AWAIT_END, Probe};

/// These are the locks' layouts. Runs with several paths, and nested ones, join the neighbours `2n` and `2n + 1`.
const LAYOUTS: [&str; 8] =
    ["universal", "universal", "sequence", "sibling", "universal", "universal", "single", "universal"];

/// Chooses a run on the contender's lock.
pub fn choose(scene: &Scene, contender: usize, shape: Shape, rng: &mut Rng) -> Workload {
    let lock = contender % LAYOUTS.len();
    let (layout, neighbour) = (LAYOUTS[lock], lock ^ 1);
    let path = |lock| format!("{}{lock}", scene.path);
    let (mode, mut kind, flag) = match rng.u8(..if layout == "universal" { 3 } else { 1 }) {
        0 => (Mode::Exclusive, layout, ""),
        1 => (Mode::Shared, "--shared", "--shared"),
        _ => (Mode::OneOfTwo, "--limit", "--limit 2"),
    };
    let mut options = format!("--layout {layout} {flag}");
    let mut paths = vec![path(lock)];
    if LAYOUTS[neighbour] == layout && rng.u8(..5) == 0 {
        paths.insert(rng.usize(..2), path(neighbour));
        kind = "several paths";
    }
    paths.iter().for_each(|path| options += &format!(" -p {path}"));
    let may_nest_neighbour = paths.len() == 1 && LAYOUTS[neighbour] == layout;
    let mut jobs = vec![Job::new(Probe::new(scene), kind, paths, mode)];

    let mut setup = String::new();
    if rng.bool() {
        // This daemon outlives the command for a moment, and the lock has to wait for that.
        setup += &format!("(setsid sh -c '{AWAIT_END}; sleep 0.01' &);");
        let kills = shape != Shape::Background && rng.bool();
        options += if kills { " --leftovers kill" } else { " --leftovers wait-all" };
    }
    let nested = match rng.u8(..20) {
        _ if shape != Shape::IgnoresTerm => vec![],
        // Two runs inside the job take turns at the job's own lock.
        0 if mode == Mode::Exclusive => vec![(lock, format!("{} inside {}", path(lock), rng.u64(..))); 2],
        // This can close a cycle of waits, and must then give up.
        1 if may_nest_neighbour => vec![(neighbour, path(neighbour))],
        _ => vec![],
    };
    for (lock, name) in nested {
        let job = Job::new(Probe::new(scene), "nested", vec![name], Mode::Exclusive);
        let script = format!("{}; {AWAIT_END}; {}", job.probe.prologue(7), Probe::epilogue(7));
        let script = shlex::try_quote(&script).unwrap();
        setup += &format!(" zklock run -p {} --layout {layout} -c {script} &", path(lock));
        jobs.push(job);
    }
    Workload {
        options,
        script: shape.script(&jobs[0].probe, &setup, 0),
        exit_code: 0,
        jobs,
        firing: None,
        reservation: None,
    }
}

/// Reserves a lock, and chooses a run inside that reservation. Returns None if no reservation was made.
pub fn choose_reserved(world: &World, links: &[Proxy], shape: Shape, rng: &mut Rng) -> Option<Workload> {
    let locks = (0..LAYOUTS.len()).filter(|&lock| LAYOUTS[lock] == "universal").collect::<Vec<_>>();
    let path = format!("{}{}", world.scene.path, rng.choice(locks)?);
    let (mode, flag) =
        rng.choice([(Mode::Exclusive, "-x"), (Mode::Shared, "--shared"), (Mode::OneOfTwo, "--limit=2")])?;
    let reservation = Reservation::acquire(world, links, &path, flag, rng)?;
    let options = format!("-p {path} {flag} --owner {}", reservation.owner);
    let jobs = vec![Job::new(Probe::new(&world.scene), "reservation", vec![path], mode)];
    let script = shape.script(&jobs[0].probe, "", 0);
    Some(Workload { options, script, exit_code: 0, jobs, firing: None, reservation: Some(reservation.into()) })
}

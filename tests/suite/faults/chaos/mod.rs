//! The chaos run: real contenders and a real ensemble under a seeded plan of faults.
//!
//! The seed fixes the faults, their order and each contender's choices, but not the threads' timing.
//! `workload` says what contenders run, `fault` and `fault_plan` what happens to them, and `checks` what must hold.

mod checks;
mod contender;
mod cpu_limit;
mod ensemble_faults;
mod fault;
mod fault_plan;
mod reservation;
mod run;
mod workload;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Config, Ensemble, Scene};

use self::checks::Checks;
use self::ensemble_faults::FaultWindows;
use self::fault::{Kind, LONG_SESSION};
use self::fault_plan::FaultPlan;
use super::setting;

const TICK: Duration = Duration::from_millis(200);
const OVER_A_SESSION: Duration = LONG_SESSION.saturating_add(Duration::from_secs(5));

/// These settings size a chaos run.
struct Settings {
    seed: u64,
    acquisitions: u64,
    /// There is one fault of each kind before any kind comes again.
    faults: u64,
    kinds: Vec<Kind>,
    contenders: usize,
    /// The servers' `syncLimit`. A server that is cut off goes on serving for this long, which must be longer
    /// than a short session. It also bounds how slow a disk can be before the ensemble falls apart.
    sync_limit: Duration,
    /// The first slow disk and the first CPU limit last this long. Only one that outlasts a session tests the lease.
    first_slowdown: Duration,
}

/// All threads of a chaos run share this state.
struct World {
    ensemble: Ensemble,
    scene: Scene,
    plan: FaultPlan,
    windows: FaultWindows,
    checks: Checks,
    /// Ensemble faults and CPU limits take turns at this, because an outage would excuse a stop under the limit.
    long_fault_turn: Mutex<()>,
}

impl World {
    /// Tells whether more runs are wanted. The first finding ends the chaos run.
    fn should_continue(&self) -> bool {
        self.checks.findings.is_empty() && !self.plan.is_done(self.checks.acquisitions())
    }
}

fn start_ensemble(sync_limit: Duration) -> Ensemble {
    let ticks = sync_limit.as_millis() / TICK.as_millis();
    let config = Config { tick_ms: TICK.as_millis() as u32, has_slow_disk: true, ..Config::default() };
    let config = config.line(format!("syncLimit={ticks}\ninitLimit={}\nmaxSessionTimeout=60000", ticks * 5 / 3));
    Ensemble::start(config.java_option("-Dznode.container.checkIntervalMs=500"))
}

fn run_chaos(settings: &Settings) {
    let (mut rng, start) = (Rng::with_seed(settings.seed), Instant::now());
    let ensemble = start_ensemble(settings.sync_limit);
    let world = &World {
        scene: Scene::on(ensemble.addresses()),
        ensemble,
        plan: FaultPlan::new(&mut rng, settings),
        windows: FaultWindows::default(),
        checks: Checks::default(),
        long_fault_turn: Mutex::default(),
    };
    std::thread::scope(|scope| {
        let mut threads = vec![scope.spawn(|| ensemble_faults::inject_all(world, settings))];
        for number in 0..settings.contenders {
            let rng = rng.fork();
            threads.push(scope.spawn(move || contender::run_repeatedly(world, number, rng)));
        }
        let mut reported = Instant::now();
        // A thread that has panicked must not leave the others waiting for its faults.
        while world.should_continue() && !threads.iter().any(|thread| thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(100));
            if reported.elapsed() >= Duration::from_secs(15) {
                reported = Instant::now();
                let (acquisitions, faults) = (world.checks.acquisitions(), world.plan.injected());
                println!("{:.0?}: {acquisitions} acquisitions, {faults} faults", start.elapsed());
            }
        }
        world.plan.cancel();
    });
    world.checks.check_at_end(&world.scene);
    println!("{}\n{}\ntook {:.0?}", world.plan, world.checks, start.elapsed());
    assert!(world.checks.findings.is_empty(), "the chaos run with seed {} failed", settings.seed);
    world.checks.assert_enough_was_checked();
}

/// Returns the settings for a short run with one fault of each of these kinds.
fn one_of_each(kinds: Vec<Kind>) -> Settings {
    Settings {
        seed: 1,
        acquisitions: 400,
        faults: kinds.len() as u64,
        kinds,
        contenders: 16,
        sync_limit: Duration::from_secs(3),
        first_slowdown: Duration::from_secs(3),
    }
}

#[test]
fn short() {
    run_chaos(&one_of_each(Kind::all().filter(|&kind| kind != Kind::CpuLimit).collect()));
}

#[test]
#[ignore = "needs root"]
fn cpu_limit_as_root() {
    run_chaos(&Settings {
        acquisitions: 100,
        contenders: 1,
        first_slowdown: OVER_A_SESSION,
        ..one_of_each(vec![Kind::CpuLimit])
    });
}

#[test]
#[ignore = "takes minutes: run scripts/chaos"]
fn long() {
    let seed = setting("CHAOS_SEED", fastrand::u32(..).into());
    let (acquisitions, faults) = (setting("CHAOS_ACQUISITIONS", 20_000), setting("CHAOS_FAULTS", 1_000));
    println!("chaos: seed {seed}; to repeat: scripts/chaos {seed} {acquisitions} {faults}");
    let can_limit_cpu = cpu_limit::is_available();
    if !can_limit_cpu {
        println!("chaos: leaving out the CPU limit: it needs the rights to make a cgroup and to raise priority");
    }
    run_chaos(&Settings {
        seed,
        acquisitions,
        faults,
        kinds: Kind::all().filter(|&kind| kind != Kind::CpuLimit || can_limit_cpu).collect(),
        contenders: 24,
        sync_limit: Duration::from_secs(6),
        first_slowdown: OVER_A_SESSION,
    });
}

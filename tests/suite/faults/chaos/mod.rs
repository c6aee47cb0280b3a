//! The chaos run: real contenders and a real ensemble under a seeded schedule of faults.
//!
//! The seed fixes the faults, their order and each contender's choices, but not the threads' timing.

mod checker;
mod contender;
mod schedule;
mod storm;
mod workload;

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Config, Ensemble, Scene};

use self::checker::Checker;
use self::schedule::Schedule;
use super::setting;

struct World {
    ensemble: Ensemble,
    scene: Scene,
    schedule: Schedule,
    checker: Checker,
    /// A fault of the ensemble is coming or under way.
    is_stormy: AtomicBool,
}

impl World {
    fn goes_on(&self) -> bool {
        self.checker.is_content() && !self.schedule.is_done(self.checker.acquisitions())
    }
}

fn run(seed: u64, acquisitions: u64, faults: u64, contenders: usize) {
    println!("chaos: seed {seed}; to repeat: scripts/chaos {seed} {acquisitions} {faults}");
    let (mut rng, start) = (Rng::with_seed(seed), Instant::now());
    // A server that is cut off goes on serving for 3 s, which is longer than some sessions last.
    let config = Config::default().line("syncLimit=15\ninitLimit=25\nmaxSessionTimeout=60000");
    let ensemble = Ensemble::start(config.java_option("-Dznode.container.checkIntervalMs=500"));
    let world = &World {
        scene: Scene::on(ensemble.addresses()),
        ensemble,
        schedule: Schedule::new(&mut rng, acquisitions, faults),
        checker: Checker::default(),
        is_stormy: AtomicBool::new(false),
    };
    std::thread::scope(|scope| {
        let mut threads = vec![scope.spawn(|| storm::brew(world))];
        for number in 0..contenders {
            let rng = rng.fork();
            threads.push(scope.spawn(move || contender::contend(world, number, rng)));
        }
        let mut reported = Instant::now();
        // A thread that has panicked must not leave the others waiting for its faults.
        while world.goes_on() && !threads.iter().any(|thread| thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(100));
            if reported.elapsed() >= Duration::from_secs(15) {
                reported = Instant::now();
                let (acquisitions, faults) = (world.checker.acquisitions(), world.schedule.injected());
                println!("{:.0?}: {acquisitions} acquisitions, {faults} faults", start.elapsed());
            }
        }
        world.schedule.cancel();
    });
    world.checker.look_for_leftovers(&world.scene);
    println!("{}\n{}\ntook {:.0?}", world.schedule, world.checker, start.elapsed());
    assert!(world.checker.is_content(), "the chaos run with seed {seed} failed");
}

/// One fault of each kind.
#[test]
fn short() {
    run(1, 200, schedule::KINDS as u64, 16);
}

#[test]
#[ignore = "takes minutes: run scripts/chaos"]
fn long() {
    let seed = setting("CHAOS_SEED", fastrand::u32(..).into());
    run(seed, setting("CHAOS_ACQUISITIONS", 10_000), setting("CHAOS_FAULTS", 500), 24);
}

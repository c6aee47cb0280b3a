//! Running a command under a lock.

mod bad_input;
mod cut_short;
mod from_flock;
mod killed;
mod leftovers;
mod like_flock;
mod other_sessions;
mod priority;
mod queueing;
mod refusals;
mod signals;
mod strangers;
mod surroundings;
mod terminal;

use std::process::Command;

use harness::Scene;

/// Runs a test of behaviour that zklock shares with flock(1) against both. In its scripts, `$WRAP`
/// is the wrapper and `$ON` names the lock.
fn with_both(test: impl Fn(&Scene, &dyn Fn(&str) -> Command)) {
    for wrapper in ["flock", "zklock run"] {
        println!("with {wrapper}");
        let scene = Scene::default();
        let lock = if wrapper == "flock" { "lockfile".into() } else { format!("-p {}", scene.path) };
        test(&scene, &|script| scene.shell(&script.replace("$WRAP", wrapper).replace("$ON", &lock)));
    }
}

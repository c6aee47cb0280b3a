//! The promise under faults.

mod chaos;
mod cost;
mod cpu_limit;
mod fencing;
mod lost_messages;
mod margin;
mod never_two;
mod probe;
mod riding_out;
mod tampering;
mod waiting;

use std::time::{Duration, Instant};

use harness::{Holder, PATIENCE, Proxy, Running, Scene, Server, Signal, eventually};

const LAYOUTS: [&str; 4] = ["universal", "sequence", "sibling", "single"];

/// A scene, a link to its server that can fail, and the option that sends a contender over it.
fn scene_with_link() -> (Scene, Proxy, String) {
    let link = Proxy::to(Server::shared().port);
    let option = format!("-z {}", link.address());
    (Scene::default(), link, option)
}

/// Waits until a zklock that was given `-v` has said `step` this many times.
#[track_caller]
fn await_step(zklock: &Running, step: &str, times: usize) {
    eventually(&format!("zklock says {step:?}"), || {
        let (is_running, said) = (zklock.is_running(), zklock.stderr_so_far());
        let has_said = said.matches(step).count() >= times;
        assert!(has_said || is_running, "it ended: {said}");
        has_said
    });
}

/// A contender that chose `server` of all the scene's servers, and now holds or waits.
fn contend_at(scene: &Scene, server: &Server, options: &str) -> Holder {
    loop {
        let contender = scene.contend(&format!("-v {options}"));
        await_step(&contender.process, "queued as", 1);
        if contender.process.stderr_so_far().contains(&format!("connected to {}:", server.address())) {
            return contender;
        }
        contender.process.signal(Signal::SIGTERM);
        contender.process.finish();
    }
}

/// A busy machine can delay many tries, but a fault in zklock delays them all.
#[track_caller]
fn assert_can_take_under(limit: Duration, mut attempt: impl FnMut() -> Duration) {
    let (start, mut tries) = (Instant::now(), vec![attempt()]);
    while tries.iter().all(|&took| took >= limit) {
        assert!(start.elapsed() < PATIENCE, "no try took under {limit:?}: {tries:?}");
        tries.push(attempt());
    }
}

/// A setting of a test that is run by hand.
fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

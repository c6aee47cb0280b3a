//! The promise under faults.

mod chaos;
mod cost;
mod cpu_limit;
mod delayed_deletes;
mod fencing;
pub mod host_names;
mod lost_messages;
mod margin;
mod never_two;
mod probe;
mod riding_out;
mod servers;
mod tampering;
mod waiting;

use harness::{Holder, Scene, Server, Signal, step};

const LAYOUTS: [&str; 4] = ["universal", "sequence", "sibling", "single"];

/// Starts a contender that is connected to `server` of all the scene's servers, and now holds or waits.
fn contend_at(scene: &Scene, server: &Server, options: &str) -> Holder {
    // zklock picks its server at random.
    for _ in 0..100 {
        let contender = scene.contend(&format!("-v {options}"));
        contender.process.await_step(step::QUEUED);
        if contender.process.stderr_so_far().contains(&format!("{} {}:", step::CONNECTED, server.address())) {
            return contender;
        }
        contender.process.signal(Signal::SIGTERM);
        contender.process.finish();
    }
    panic!("no contender picked {}", server.address());
}

/// A setting of a test that is run by hand.
fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

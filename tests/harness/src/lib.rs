//! Servers, proxies and process helpers for zklock's black-box tests. This crate shares no code with zklock.

mod cgroup;
mod ensemble;
mod kdc;
mod nodes;
mod preload;
mod process;
mod proxy;
mod scene;
mod scratch;
mod seccomp;
mod server;
pub mod step;
mod stopwatch;

use std::time::{Duration, Instant};

pub use cgroup::CpuLimit;
pub use ensemble::Ensemble;
pub use kdc::Kdc;
pub use nix::sys::signal::Signal;
pub use nodes::Nodes;
pub use preload::build_preload;
pub use process::{Launch, Outcome, Running, children_of, cpu_time, is_alive, send};
pub use proxy::{HeldRequest, Op, Proxy, Request};
pub use scene::{ALONE, Holder, SHORT_SESSION, STUBBORN, Scene, binary, scene_with_link};
pub use scratch::{free_port, scratch_dir, tool};
pub use seccomp::build_call_refuser;
pub use server::{Config, Server, class_path};
pub use stopwatch::Stopwatch;

/// How long anything may take before a test calls it stuck. It is generous, for busy machines.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A time in which a default session of 40 s cannot have expired after its last heartbeat.
const BEFORE_EXPIRY: Duration = Duration::from_secs(25);

/// Waits for a condition, and fails the test with `what` if it never comes.
///
/// The condition should only look. One that repeats what is under test hides all failures but the last.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true_within(PATIENCE, condition), "gave up waiting until {what}");
}

/// Waits for a condition like [`eventually`], but gives up before a default session's expiry could bring it about.
#[track_caller]
pub fn before_expiry(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true_within(BEFORE_EXPIRY, condition), "gave up waiting until {what}");
}

fn comes_true_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() >= limit {
            return false;
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(25)));
    }
    true
}

/// Checks that a condition stays true, for tests whose subject is that time passes harmlessly.
#[track_caller]
pub fn throughout(span: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < span {
        assert!(condition(), "after {:?} it was no longer so that {what}", start.elapsed());
        std::thread::sleep(Duration::from_millis(50));
    }
}

//! What zklock's black-box tests stand on. It shares no code with zklock.

mod cgroup;
mod ensemble;
mod nodes;
mod preload;
mod process;
mod proxy;
mod scene;
mod scratch;
mod server;

use std::time::{Duration, Instant};

pub use cgroup::CpuLimit;
pub use ensemble::Ensemble;
pub use nix::sys::signal::Signal;
pub use nodes::Nodes;
pub use preload::build_preload;
pub use process::{Launch, Outcome, Running, children_of, cpu_time, is_alive, send};
pub use proxy::{HeldRequest, Op, Proxy, Request};
pub use scene::{ALONE, Holder, STUBBORN, Scene, binary};
pub use scratch::{free_port, scratch_dir, tool};
pub use server::{Config, Server, class_path};

/// How long anything may take before a test calls it stuck. Generous, for busy machines.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a condition, and fails the test with `what` if it never comes.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(25)));
    }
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

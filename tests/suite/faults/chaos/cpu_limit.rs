//! The CPU limit: zklock and a job of many busy processes share a tenth of a processor, as in a container.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use harness::{CpuLimit, Launch, Scene};

const PROCESSORS: f64 = 0.1;
const BUSY_PROCESSES: usize = 200;

/// Tells whether a cgroup can be made, and whether zklock may take the priority that it needs in one.
pub fn is_available() -> bool {
    let may_raise_priority = Command::new("nice").args(["-n", "-40", "nice"]).finish().stdout.trim() == "-20";
    may_raise_priority && std::panic::catch_unwind(|| CpuLimit::new(PROCESSORS)).is_ok()
}

/// This holds the cgroup for one run, and keeps the run's job busy.
pub struct LimitedLoad {
    limit: CpuLimit,
    /// The job is busy while this file exists.
    flag: PathBuf,
}

impl LimitedLoad {
    pub fn new(scene: &Scene) -> Self {
        scene.write("busy", "");
        Self { limit: CpuLimit::new(PROCESSORS), flag: scene.file("busy") }
    }

    /// Returns a command that runs zklock, with the arguments that are added to it, under the limit.
    pub fn zklock(&self, scene: &Scene) -> Command {
        scene.shell(&format!(r#"{} && exec zklock "$0" "$@""#, self.limit.enter()))
    }

    /// Returns the shell commands that start the job's busy processes.
    pub fn script() -> String {
        // They wait at a FIFO until all exist, or the first would starve the shell that starts the rest.
        let spin = "(exec 4>&-; read -r _ <&5; while [ -e busy ]; do :; done)";
        format!(
            "mkfifo go$$; exec 4<>go$$ 5<go$$; \
             i=0; while [ $((i += 1)) -le {BUSY_PROCESSES} ]; do {spin} & done; exec 4>&-;"
        )
    }

    /// Lets the busy processes end.
    pub fn stop(&self) {
        fs::remove_file(&self.flag).unwrap();
    }
}

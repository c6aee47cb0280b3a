//! A CPU limit, as a container gets. Making one needs root.

use std::fs;
use std::path::{Path, PathBuf};

use crate::eventually;

const PERIOD_MICROSECONDS: f64 = 100_000.0;

/// A cgroup of the test's own. Dropping it kills its processes and removes it.
pub struct CpuLimit {
    dir: PathBuf,
}

impl CpuLimit {
    /// Makes a cgroup whose processes share this many processors, such as 0.1.
    pub fn new(processors: f64) -> Self {
        let is_version_1 = Path::new("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists();
        let (root, file) =
            if is_version_1 { ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us") } else { ("/sys/fs/cgroup", "cpu.max") };
        let dir = Path::new(root).join(format!("zklock-test-{}-{}", std::process::id(), fastrand::u32(..)));
        fs::create_dir(&dir).unwrap_or_else(|error| panic!("cannot make {}: {error}; run as root", dir.display()));
        let limit = Self { dir };
        fs::write(limit.dir.join(file), format!("{:.0}", processors * PERIOD_MICROSECONDS)).unwrap();
        limit
    }

    /// Permits SCHED_FIFO in the cgroup. Only a kernel with CONFIG_RT_GROUP_SCHED forbids it at first.
    pub fn allow_real_time(&self) {
        let file = self.dir.join("cpu.rt_runtime_us");
        if file.exists() {
            fs::write(file, "20000").unwrap();
        }
    }

    /// Returns a shell command that moves its shell, and so all that it starts, into the cgroup.
    pub fn enter(&self) -> String {
        format!("echo $$ >{}/cgroup.procs", self.dir.display())
    }

    /// Returns how many times the kernel has made the cgroup's processes wait for the next period.
    pub fn times_throttled(&self) -> u64 {
        let counters = fs::read_to_string(self.dir.join("cpu.stat")).unwrap();
        counters.lines().find_map(|line| line.strip_prefix("nr_throttled ")).unwrap().parse().unwrap()
    }

    /// Returns the processes in the cgroup.
    pub fn processes(&self) -> Vec<u32> {
        let pids = fs::read_to_string(self.dir.join("cgroup.procs")).unwrap();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }
}

impl Drop for CpuLimit {
    fn drop(&mut self) {
        eventually("the cgroup is empty", || {
            // Only what the test started is in here.
            self.processes().into_iter().for_each(|pid| crate::send(pid, crate::Signal::SIGKILL));
            fs::remove_dir(&self.dir).is_ok()
        });
    }
}

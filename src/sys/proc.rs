//! Processes as proc(5) shows them.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, sync::LazyLock};

use anyhow::{anyhow, ensure};
use nix::unistd::{Pid, getsid};

pub struct Process {
    pub pid: Pid,
    pub name: String,
    pub parent: Pid,
    pub session: Pid,
    /// A zombie, or on its way to being one. Other threads than the first may live on.
    pub is_exiting: bool,
    pub is_asleep: bool,
    /// It has not run a new program since it was forked.
    pub is_forked_copy: bool,
    threads: u64,
    ignored_signals: u64,
    start_tick: u64,
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        const PF_EXITING: u64 = 4;
        const PF_FORKNOEXEC: u64 = 0x40;
        let mut buffer = [0; 1024];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        let stat = String::from_utf8_lossy(&buffer[..length]);
        // A name may hold anything, brackets too.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let field = |number: usize| rest.split(' ').nth(number - 3)?.parse::<u64>().ok();
        Some(Self {
            pid,
            name: name.to_owned(),
            parent: Pid::from_raw(field(4)? as i32),
            session: Pid::from_raw(field(6)? as i32),
            is_exiting: field(9)? & PF_EXITING != 0,
            is_asleep: rest.starts_with('S'),
            is_forked_copy: field(9)? & PF_FORKNOEXEC != 0,
            threads: field(20)?,
            ignored_signals: field(33)?,
            start_tick: field(22)?,
        })
    }

    /// Reads a process even if a `hidepid` mount shows nothing of it, as for a setuid program.
    pub fn read_even_hidden(pid: Pid) -> Option<Self> {
        Self::read(pid).or_else(|| {
            let (session, name, parent) = (getsid(Some(pid)).ok()?, "a hidden process".into(), Pid::from_raw(0));
            Some(Self {
                pid,
                name,
                parent,
                session,
                is_exiting: false,
                is_asleep: false,
                is_forked_copy: false,
                threads: 1,
                ignored_signals: 0,
                start_tick: 0,
            })
        })
    }

    /// Tells whether any of its threads can still run.
    pub fn can_run(&self) -> bool {
        !self.is_exiting || self.threads > 1
    }

    /// Tells whether it ignores a signal, which must not be a real-time one.
    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored_signals & (1 << (signal - 1)) != 0
    }

    /// Reads one of its links, such as `cwd` or `fd/1`.
    pub fn link(&self, name: &str) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/{name}", self.pid))
    }

    /// Returns a variable that it started with, if we may see that.
    pub fn variable(&self, name: &str) -> Option<String> {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let mut entries = environment.split(|&byte| byte == 0).flat_map(str::from_utf8);
        entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
    }

    /// Returns text that tells this process from every other, on any host and in any container.
    pub fn identity(&self) -> String {
        static PID_SPACE: LazyLock<String> = LazyLock::new(|| {
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
            format!("{} {}", boot.trim(), namespace.display())
        });
        format!("{} {} {}", *PID_SPACE, self.pid, self.start_tick)
    }
}

/// Yields this process's parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    std::iter::successors(Process::read(Pid::parent()), |process| Process::read(process.parent))
}

/// Yields the ids of a process's threads; none if it is gone.
pub fn threads(pid: Pid) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

/// Lists the children of all of a process's threads; none if it is gone.
pub fn children(pid: Pid) -> Vec<Pid> {
    threads(pid)
        .flat_map(|thread| read_pids(format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default())
        .collect()
}

/// Lists the children of this process's first thread, which also adopts its orphans. It fails, with the cure, where
/// /proc cannot show a job's tree.
pub fn own_children() -> anyhow::Result<Vec<Pid>> {
    // The pid matches only if this /proc belongs to our pid namespace.
    let children = read_pids(format!("/proc/self/task/{}/children", Pid::this())).map_err(|error| {
        let cure = "mount the /proc of this pid namespace, on a kernel with CONFIG_PROC_CHILDREN";
        anyhow!("cannot follow a job, as /proc does not show this process's children: {error}; {cure}")
    })?;
    ensure!(
        children_share_pid_namespace(),
        "cannot follow a job into another pid namespace; give unshare --fork --mount-proc"
    );
    Ok(children)
}

/// Tells whether our children will be in our own pid namespace. After `unshare -p` without `--fork` they are not.
pub fn children_share_pid_namespace() -> bool {
    let namespace = |name| fs::read_link(format!("/proc/self/ns/{name}")).ok();
    namespace("pid") == namespace("pid_for_children")
}

/// Returns the total time for which a process's first thread was ready to run, but had no processor.
pub fn time_waited_for_cpu(pid: Pid) -> Option<Duration> {
    let counters = fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
    counters.split(' ').nth(1)?.parse().ok().map(Duration::from_nanos)
}

fn read_pids(file: String) -> io::Result<Vec<Pid>> {
    Ok(fs::read_to_string(file)?.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect())
}

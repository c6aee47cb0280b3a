//! What one test works with: a lock path of its own, a directory for its jobs, and the real binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use crate::{Launch, Nodes, Outcome, Proxy, Running, Server, eventually, scratch_dir};

/// Shell that detects overlap, for the start of a job. The kernel keeps this `flock` while any process of
/// the job lives, so a second job that finds it taken has overlapped, and says so in the file `overlap`.
pub const ALONE: &str = "exec 9>>alone; flock -n 9 || echo $$ >>overlap";

/// A job that ignores TERM and has a detached grandchild. It touches `stubborn` once both run.
/// It ends by itself after two minutes, so that a failed test leaves nothing for long.
pub const STUBBORN: &str = "trap '' TERM HUP INT; (setsid sh -c 'touch stubborn; exec sleep 120' &); sleep 120";

/// The option for a session that a test can wait out, and that a busy machine does not end by accident.
pub const SHORT_SESSION: &str = "--session-timeout 8s";

/// Returns the path of the zklock under test: `ZKLOCK_TEST_BINARY`, or else the one that cargo built beside the
/// running test or benchmark.
pub fn binary() -> PathBuf {
    let Some(named) = std::env::var_os("ZKLOCK_TEST_BINARY") else {
        return std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("zklock");
    };
    let named = fs::canonicalize(named).expect("ZKLOCK_TEST_BINARY exists");
    assert!(named.ends_with("zklock"), "jobs find the binary on PATH, so it must be named zklock");
    named
}

/// Makes a scene, a proxy to its server, and the option that sends a zklock through that proxy.
pub fn scene_with_link() -> (Scene, Proxy, String) {
    let link = Proxy::to(Server::shared().port);
    let option = format!("-z {}", link.address());
    (Scene::default(), link, option)
}

/// One test's lock path and working directory. The default is on the shared server.
pub struct Scene {
    /// A lock path under a root of the scene's own.
    pub path: String,
    pub servers: String,
    dir: Arc<TempDir>,
    binary: PathBuf,
    nodes: OnceLock<Nodes>,
}

impl Default for Scene {
    fn default() -> Self {
        Self::on(Server::shared().address())
    }
}

impl Scene {
    /// Makes a scene on these servers.
    pub fn on(servers: impl Into<String>) -> Self {
        let dir = scratch_dir();
        let path = format!("/{}/lock", dir.path().file_name().unwrap().display());
        Self { path, servers: servers.into(), dir: Arc::new(dir), binary: binary(), nodes: OnceLock::new() }
    }

    /// Makes a scene with the same path and directory, whose commands run another program named `zklock`.
    pub fn with_binary(&self, binary: PathBuf) -> Self {
        let (path, servers, dir) = (self.path.clone(), self.servers.clone(), self.dir.clone());
        Self { path, servers, dir, binary, nodes: OnceLock::new() }
    }

    /// Returns the path of the zklock that this scene runs.
    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Returns the parent of `path`.
    pub fn root(&self) -> &str {
        self.path.rsplit_once('/').unwrap().0
    }

    /// Prepares a program to run in the scene's directory, with zklock on its PATH and no settings but the servers.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let wrappers = concat!(env!("CARGO_MANIFEST_DIR"), "/bin");
        let path = format!("{}:{wrappers}:{}", self.binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).env_clear().env("PATH", path).env("HOME", self.dir.path());
        command.env("ZKLOCK_SERVERS", &self.servers).env("LOCK", &self.path);
        command
    }

    /// Prepares a shell script, in which `$LOCK` is the scene's path.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", script]);
        command
    }

    /// Prepares `zklock WORDS`, split at spaces, with `$LOCK` replaced.
    pub fn zklock(&self, words: &str) -> Command {
        let mut command = self.command(&self.binary);
        command.args(words.split_whitespace().map(|word| word.replace("$LOCK", &self.path)));
        command
    }

    /// Prepares `zklock run -p $LOCK OPTIONS -- sh -c SCRIPT`.
    pub fn run(&self, options: &str, script: &str) -> Command {
        // The last `--` makes zklock name every script `sh`, so that different scripts can share a slot.
        let mut command = self.zklock(&format!("run -p $LOCK {options} -- sh -c --"));
        command.arg(script);
        command
    }

    /// Starts a contender whose job runs until it is released, and does not wait for it.
    pub fn contend(&self, options: &str) -> Holder {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let (gate, started) = (self.file(&format!("gate{number}")), self.file(&format!("started{number}")));
        nix::unistd::mkfifo(&gate, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let script = format!("exec 8<>gate{number}; : >started{number}; read -r _ <&8");
        Holder { process: self.run(options, &script).start(), gate, started }
    }

    /// Starts a contender and waits until its job runs.
    #[track_caller]
    pub fn hold(&self, options: &str) -> Holder {
        let holder = self.contend(options);
        holder.await_start();
        holder
    }

    /// Starts a contender and waits until it has joined the queue of `path`.
    #[track_caller]
    pub fn enqueue(&self, options: &str) -> Holder {
        let holder = self.contend(options);
        self.await_listed(&holder.process);
        holder
    }

    /// Waits until `zklock list` shows the contender.
    #[track_caller]
    pub fn await_listed(&self, contender: &Running) {
        eventually("the contender is listed", || {
            let listed = self.list().iter().any(|row| row["pid"] == contender.pid());
            assert!(listed || contender.is_running(), "it ended: {}", contender.stderr_so_far());
            listed
        });
    }

    /// Returns the rows of `zklock list --json` for the scene's root.
    #[track_caller]
    pub fn list(&self) -> Vec<serde_json::Value> {
        self.zklock(&format!("list {} --json --connect-timeout 30s", self.root())).finish().json()
    }

    /// Returns a plain ZooKeeper session on the scene's servers.
    pub fn nodes(&self) -> &Nodes {
        self.nodes.get_or_init(|| Nodes::connect(&self.servers))
    }

    #[track_caller]
    pub fn assert_no_nodes(&self) {
        assert_eq!(self.nodes().children(&self.path), [""; 0]);
    }

    /// Asserts that no job that began with [`ALONE`] met another.
    #[track_caller]
    pub fn assert_no_overlap(&self) {
        assert!(self.has("alone"), "no job used the detector");
        assert!(!self.has("overlap"), "two jobs overlapped");
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).exists()
    }

    /// Reads a file's text, which is empty if the file is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), contents).unwrap();
    }

    #[track_caller]
    pub fn await_file(&self, name: &str) {
        eventually(&format!("{name} exists"), || self.has(name));
    }

    /// Waits for a job to run `echo $! >NAME`, and returns that pid.
    #[track_caller]
    pub fn await_pid(&self, name: &str) -> u32 {
        eventually(&format!("{name} holds a pid"), || self.read(name).ends_with('\n'));
        self.read(name).trim().parse().unwrap()
    }
}

/// A contender whose job runs until [`Holder::release`].
pub struct Holder {
    pub process: Running,
    gate: PathBuf,
    started: PathBuf,
}

impl Holder {
    pub fn has_started(&self) -> bool {
        self.started.exists()
    }

    #[track_caller]
    pub fn await_start(&self) {
        eventually("the job starts", || {
            assert!(self.process.is_running() || self.has_started(), "it ended: {}", self.process.stderr_so_far());
            self.has_started()
        });
    }

    /// Waits for the job to start, lets it end, and expects success.
    #[track_caller]
    pub fn release(self) -> Outcome {
        self.await_start();
        let mut gate = fs::File::options().read(true).write(true).open(&self.gate).unwrap();
        std::io::Write::write_all(&mut gate, b"\n").unwrap();
        self.process.finish().exits(0)
    }
}

//! A real ZooKeeper server on loopback.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Nodes, Signal, build_preload, eventually, free_port, scratch_dir};

/// Returns the class path of ZooKeeper's jars: Debian's, unless `ZOOKEEPER_CLASSPATH` names another release.
pub fn class_path() -> String {
    std::env::var("ZOOKEEPER_CLASSPATH").unwrap_or_else(|_| {
        let jars = ["zookeeper", "slf4j-nop", "netty-codec"].map(|name| format!("/usr/share/java/{name}.jar"));
        assert!(Path::new(&jars[0]).exists(), "ZooKeeper is not installed: run scripts/test");
        jars.join(":")
    })
}

/// A server's settings.
#[derive(Clone)]
pub struct Config {
    /// Sessions last from 2 to 20 ticks, unless `lines` says otherwise.
    pub tick_ms: u32,
    /// Whether writes wait for the disk.
    pub durable: bool,
    /// Whether [`Server::set_sync_time`] can slow the disk. It implies `durable`.
    pub has_slow_disk: bool,
    /// More lines for zoo.cfg; a later line overrides an earlier one.
    pub lines: Vec<String>,
    pub java_options: Vec<String>,
    /// The server's number, in an ensemble.
    pub id: Option<usize>,
}

impl Default for Config {
    fn default() -> Self {
        Self { tick_ms: 200, durable: false, has_slow_disk: false, lines: vec![], java_options: vec![], id: None }
    }
}

impl Config {
    pub fn line(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Lets the server grant zklock's default session of 40 s, however short its tick.
    pub fn with_long_sessions(self) -> Self {
        self.line("maxSessionTimeout=40000")
    }

    pub fn java_option(mut self, option: impl Into<String>) -> Self {
        self.java_options.push(option.into());
        self
    }
}

/// A ZooKeeper process with a port and a data directory of its own. Dropping it kills the process.
pub struct Server {
    pub port: u16,
    config: Config,
    dir: TempDir,
    process: Mutex<Option<Child>>,
}

impl Server {
    /// Returns the server for tests that do it no harm. It grants sessions of 0.4 to 40 s, and removes
    /// empty containers twice a second.
    pub fn shared() -> &'static Server {
        static SHARED: LazyLock<Server> = LazyLock::new(|| {
            let config = Config::default().with_long_sessions();
            Server::start(config.java_option("-Dznode.container.checkIntervalMs=500"))
        });
        &SHARED
    }

    /// Starts a server, and waits until it serves.
    pub fn start(config: Config) -> Self {
        let server = Self::prepare(config);
        server.launch();
        server.await_serving();
        server
    }

    /// Writes the configuration, and starts nothing.
    pub fn prepare(config: Config) -> Self {
        let (dir, port) = (scratch_dir(), free_port());
        let settings = format!(
            "dataDir={}\nclientPort={port}\nclientPortAddress=127.0.0.1\ntickTime={}\nforceSync={}\n\
             admin.enableServer=false\n4lw.commands.whitelist=*\nmaxClientCnxns=0\n{}\n",
            dir.path().display(),
            config.tick_ms,
            if config.durable || config.has_slow_disk { "yes" } else { "no" },
            config.lines.join("\n"),
        );
        fs::write(dir.path().join("zoo.cfg"), settings).unwrap();
        if let Some(id) = config.id {
            fs::write(dir.path().join("myid"), id.to_string()).unwrap();
        }
        Self { port, config, dir, process: Mutex::new(None) }
    }

    /// Starts the process, with whatever data it had, and does not wait for it.
    pub fn launch(&self) {
        // A restart must be quick. Linux shares a busy processor among process sessions, so it gets one of its own.
        let is_restart = self.dir.path().join("log").exists();
        let log = fs::File::create(self.dir.path().join("log")).unwrap();
        let mut java = Command::new(if is_restart { "setsid" } else { "java" });
        java.args(is_restart.then_some("java"));
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx1g"]);
        java.args(&self.config.java_options).args(["-cp", &class_path()]);
        java.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain").arg(self.dir.path().join("zoo.cfg"));
        if self.config.has_slow_disk {
            static LIBRARY: LazyLock<PathBuf> =
                LazyLock::new(|| build_preload(&scratch_dir().keep(), include_str!("slow_disk.c")));
            java.env("LD_PRELOAD", &*LIBRARY).env("SYNC_DELAY_FILE", self.dir.path().join("sync-delay"));
        }
        java.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let earlier = self.process.lock().unwrap().replace(spawn_killed_at_exit(java));
        assert!(earlier.is_none(), "the server was already running");
    }

    pub fn await_serving(&self) {
        eventually("ZooKeeper serves", || {
            let ended = self.process.lock().unwrap().as_mut().unwrap().try_wait().unwrap();
            assert!(ended.is_none(), "ZooKeeper ended: {:?}", fs::read_to_string(self.dir.path().join("log")));
            self.ask("srvr").contains("Mode: ")
        });
    }

    /// Makes each of the server's syncs take this long, from now on.
    pub fn set_sync_time(&self, time: Duration) {
        assert!(self.config.has_slow_disk, "the server needs `has_slow_disk`");
        fs::write(self.dir.path().join("sync-delay"), time.as_millis().to_string()).unwrap();
    }

    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().unwrap().take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn restart(&self) {
        self.kill();
        self.launch();
        self.await_serving();
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().as_ref().expect("the server is running").id()
    }

    pub fn data_dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn nodes(&self) -> Nodes {
        Nodes::connect(&self.address())
    }

    /// Sends a four-letter word such as `mntr` or `wchp`. The answer is empty if the server gives none.
    pub fn ask(&self, word: &str) -> String {
        let mut answer = String::new();
        let _ = TcpStream::connect(self.address()).and_then(|mut stream| {
            stream.set_read_timeout(Some(Duration::from_secs(3)))?;
            stream.write_all(word.as_bytes())?;
            stream.read_to_string(&mut answer)
        });
        answer
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Spawns a process that dies with this one. The kernel ties that to the spawning thread, so a
/// thread that never ends does the spawning.
fn spawn_killed_at_exit(mut command: Command) -> Child {
    type SpawnRequest = (Command, mpsc::Sender<std::io::Result<Child>>);
    static REQUESTS: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<SpawnRequest>();
        std::thread::spawn(move || requests.iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn()))));
        sender
    });
    // SAFETY: prctl is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
    let (reply, child) = mpsc::channel();
    REQUESTS.send((command, reply)).unwrap();
    child.recv().unwrap().expect("java is installed: run scripts/test")
}

//! Tells from outside, and without zklock's help, whether any process of a job lives.
//!
//! The job opens a FIFO that all its processes inherit. The kernel shows its end once the last has died.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use harness::Scene;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;

/// Shell that waits for [`Probe::let_end`], or for the test's own end.
pub const AWAIT_END: &str = "read -r _ <&8";

pub struct Probe {
    paths: [PathBuf; 2],
    life: File,
    gate: Mutex<Option<File>>,
    token: OnceLock<i64>,
    died: OnceLock<Instant>,
}

impl Probe {
    pub fn new(scene: &Scene) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let paths = ["life", "gate"].map(|name| scene.file(&format!("probe-{name}{number}")));
        paths.iter().for_each(|path| nix::unistd::mkfifo(path, Mode::S_IRWXU).unwrap());
        let life = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&paths[0]).unwrap();
        let gate = File::options().read(true).write(true).open(&paths[1]).unwrap();
        Self { paths, life, gate: Mutex::new(Some(gate)), token: OnceLock::new(), died: OnceLock::new() }
    }

    /// Shell that begins the job. It ignores TERM from then on. A nested job takes a higher `descriptor` than 6.
    pub fn prologue(&self, descriptor: u8) -> String {
        let [life, gate] = self.paths.each_ref().map(|path| path.display());
        format!("trap '' TERM HUP INT; exec {descriptor}>{life} 8<{gate}; echo $ZKLOCK_TOKEN >&{descriptor}")
    }

    /// The job's token, once it has started. Only one thread may ask before that.
    pub fn token(&self) -> Option<i64> {
        let mut line = [0; 32];
        if self.token.get().is_none()
            && let Ok(length @ 1..) = (&self.life).read(&mut line)
        {
            self.token.set(str::from_utf8(&line[..length]).unwrap().trim().parse().unwrap()).unwrap();
        }
        self.token.get().copied()
    }

    pub fn is_alive(&self) -> bool {
        self.token.get().is_some() && self.died().is_none()
    }

    /// When the job was first seen to be dead.
    pub fn died(&self) -> Option<Instant> {
        self.token.get()?;
        match (&self.life).read(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Ok(0) => Some(*self.died.get_or_init(Instant::now)),
            other => panic!("the job's FIFO gave {other:?}"),
        }
    }

    /// Only for a job that has started.
    pub fn let_end(&self) {
        self.gate.lock().unwrap().take();
    }

    /// Returns when one of the jobs starts or dies, or after a few milliseconds.
    pub fn await_news<'a>(probes: impl IntoIterator<Item = &'a Probe>) {
        let open = probes.into_iter().filter(|probe| probe.died.get().is_none());
        let mut watched: Vec<_> = open.map(|probe| PollFd::new(probe.life.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut watched, 10u8);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

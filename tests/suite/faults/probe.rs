//! Tells from outside, and without zklock's help, whether a job has started, has finished its work, and still lives.
//!
//! The job opens a FIFO that all its processes inherit. The kernel shows its end once the last has died.
//! The job writes one line to it when it starts, and may write a second when its work is finished.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use harness::Scene;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;

/// This shell command waits for [`Probe::let_end`], or for the test's own end.
pub const AWAIT_END: &str = "read -r _ <&8";

/// A probe watches one job.
pub struct Probe {
    paths: [PathBuf; 2],
    life: File,
    gate: Mutex<Option<File>>,
    observed: Mutex<Observed>,
}

#[derive(Default)]
struct Observed {
    text: String,
    died: Option<Instant>,
}

impl Probe {
    pub fn new(scene: &Scene) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let paths = ["life", "gate"].map(|name| scene.file(&format!("probe-{name}{number}")));
        paths.iter().for_each(|path| nix::unistd::mkfifo(path, Mode::S_IRWXU).unwrap());
        let life = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&paths[0]).unwrap();
        let gate = File::options().read(true).write(true).open(&paths[1]).unwrap();
        Self { paths, life, gate: Mutex::new(Some(gate)), observed: Mutex::default() }
    }

    /// Returns the shell commands that begin the job, which ignores TERM from then on.
    ///
    /// A job takes `descriptor` 6, and a job nested in it 7.
    pub fn prologue(&self, descriptor: u8) -> String {
        let [life, gate] = self.paths.each_ref().map(|path| path.display());
        let announce = format!("echo $ZKLOCK_TOKEN $$ $ZKLOCK_SLOT >&{descriptor}");
        format!("trap '' TERM HUP INT; exec {descriptor}>{life} 8<{gate}; {announce}")
    }

    /// Returns the shell command by which a job says that its work is finished.
    pub fn epilogue(descriptor: u8) -> String {
        format!("echo finished >&{descriptor}")
    }

    /// Returns the job's fencing token, once it has started.
    pub fn token(&self) -> Option<i64> {
        self.announced(0).map(|token| token.parse().unwrap())
    }

    /// Returns the pid of the job's command, once it has started.
    pub fn pid(&self) -> Option<u32> {
        self.announced(1).map(|pid| pid.parse().unwrap())
    }

    /// Returns the job's `ZKLOCK_SLOT`, if it has started with one.
    pub fn slot(&self) -> Option<String> {
        self.announced(2)
    }

    /// Tells whether the job has reached its [`Probe::epilogue`].
    pub fn has_finished(&self) -> bool {
        self.observe().text.ends_with("\nfinished\n")
    }

    /// Tells whether the job has started and any of its processes lives.
    pub fn is_alive(&self) -> bool {
        let observed = self.observe();
        !observed.text.is_empty() && observed.died.is_none()
    }

    /// Returns the time at which the job was first seen to be dead.
    pub fn died(&self) -> Option<Instant> {
        self.observe().died
    }

    /// Lets the job pass [`AWAIT_END`]. The job must have started, or it would block in its prologue.
    pub fn let_end(&self) {
        self.gate.lock().unwrap().take();
    }

    /// Returns when one of the jobs starts, finishes or dies, or after a few milliseconds.
    pub fn await_news<'a>(probes: impl IntoIterator<Item = &'a Probe>) {
        let open = probes.into_iter().filter(|probe| probe.observed.lock().unwrap().died.is_none());
        let mut watched: Vec<_> = open.map(|probe| PollFd::new(probe.life.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut watched, 10u8);
    }

    /// Returns a word of the line that the job wrote at its start.
    fn announced(&self, index: usize) -> Option<String> {
        self.observe().text.lines().next()?.split(' ').nth(index).map(Into::into)
    }

    /// Reads what the FIFO holds, and notes its end.
    fn observe(&self) -> MutexGuard<'_, Observed> {
        let mut observed = self.observed.lock().unwrap();
        let mut buffer = [0; 128];
        while observed.died.is_none() {
            match (&self.life).read(&mut buffer) {
                // A FIFO that nobody has opened yet reads as ended too.
                Ok(0) if observed.text.is_empty() => break,
                Ok(0) => observed.died = Some(Instant::now()),
                Ok(length) => observed.text += str::from_utf8(&buffer[..length]).unwrap(),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => panic!("cannot read the job's FIFO: {error}"),
            }
        }
        observed
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

//! Starting commands, and watching them from outside.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use crate::{PATIENCE, Signal, comes_true_within, eventually};

/// Adds the tests' ways of running a command to `Command`.
pub trait Launch {
    /// Starts the command in a process group of its own, with no input, capturing its output.
    fn start(&mut self) -> Running;

    /// Starts a zklock that has `-v`, and waits until it has reported a [step](crate::step).
    #[track_caller]
    fn start_until(&mut self, step: &str) -> Running {
        let running = self.start();
        running.await_step(step);
        running
    }

    /// Starts the command, and waits for its end.
    #[track_caller]
    fn finish(&mut self) -> Outcome {
        self.start().finish()
    }
}

impl Launch for Command {
    fn start(&mut self) -> Running {
        // Files, not pipes: a daemon that keeps them open must not hold the test up.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdin(Stdio::null()).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let started = Instant::now();
        let child = self.process_group(0).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {self:?}: {error}; run scripts/test"));
        Running { child, stdout, stderr, started }
    }
}

/// A started command. Dropping it kills its process group.
pub struct Running {
    child: Child,
    stdout: File,
    stderr: File,
    started: Instant,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for zklock's guard to start, and returns its pid.
    pub fn guard(&self) -> u32 {
        let is_guard = |pid: &u32| fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"lease-guard\n");
        let mut guard = None;
        eventually("the guard has started", || {
            guard = children_of(self.pid()).into_iter().find(is_guard);
            guard.is_some()
        });
        guard.unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        send(self.pid(), signal);
    }

    pub fn signal_group(&self, signal: Signal) {
        let _ = nix::sys::signal::killpg(Pid::from_raw(self.pid() as i32), signal);
    }

    pub fn is_running(&self) -> bool {
        is_alive(self.pid())
    }

    pub fn stdout_so_far(&self) -> String {
        text_of(&self.stdout)
    }

    pub fn stderr_so_far(&self) -> String {
        text_of(&self.stderr)
    }

    /// Waits until a zklock that has `-v` has reported a [step](crate::step), or any other text.
    #[track_caller]
    pub fn await_step(&self, step: &str) {
        self.await_steps(step, 1);
    }

    /// Waits until it has reported the step at least this many times.
    #[track_caller]
    pub fn await_steps(&self, step: &str, times: usize) {
        let has_said = || self.stderr_so_far().matches(step).count() >= times;
        comes_true_within(PATIENCE, || has_said() || !self.is_running());
        assert!(has_said(), "expected {step:?} {times} time(s) in: {}", self.stderr_so_far());
    }

    /// Waits for the command's end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        Outcome {
            status: self.child.wait().unwrap(),
            took: self.started.elapsed(),
            stdout: self.stdout_so_far(),
            stderr: self.stderr_so_far(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal_group(Signal::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}

/// Reads a file's text. It opens the file anew, so as not to move the writer's offset.
fn text_of(file: &File) -> String {
    let mut file = File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).unwrap();
    let mut bytes = vec![];
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// How a command ended. Its methods are assertions that can be chained.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn dies_of(self, signal: Signal) -> Self {
        assert_eq!(self.status.signal(), Some(signal as i32), "{self:#?}");
        self
    }

    /// Asserts that stderr is empty.
    #[track_caller]
    pub fn quietly(self) -> Self {
        assert_eq!(self.stderr, "", "{self:#?}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} in {self:#?}");
        self
    }

    /// Asserts that stdout is exactly `text`.
    #[track_caller]
    pub fn printing(self, text: &str) -> Self {
        assert_eq!(self.stdout, text, "{self:#?}");
        self
    }

    /// Asserts the status, and that stderr is one line which names the cause.
    #[track_caller]
    pub fn refuses(self, code: i32, cause: &str) -> Self {
        assert_eq!(self.stderr.lines().count(), 1, "{self:#?}");
        self.exits(code).saying(cause)
    }

    /// Asserts success, and parses stdout as a JSON array.
    #[track_caller]
    pub fn json(self) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }
}

/// Signals a process that the test started. One that has just ended is no error.
pub fn send(pid: u32, signal: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid as i32), signal);
}

/// Tells whether the process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
}

fn per_thread(pid: u32, file: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(|thread| fs::read_to_string(thread.path().join(file)).ok()).collect()
}

pub fn children_of(pid: u32) -> Vec<u32> {
    per_thread(pid, "children").join(" ").split_whitespace().map(|child| child.parse().unwrap()).collect()
}

/// Adds up the processor time of the process's living threads.
pub fn cpu_time(pid: u32) -> Duration {
    let nanos = |stat: &String| stat.split(' ').next().unwrap().parse::<u64>().unwrap();
    Duration::from_nanos(per_thread(pid, "schedstat").iter().map(nanos).sum())
}

//! Hosts whose wall clocks stand where a test puts them, so that no slot depends on how busy the machine is.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness::{Launch, Running, Scene, Signal, children_of, eventually};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::host_name::OnHost;

/// The length of the slots of [`Fleet::fire`], in seconds.
pub const PERIOD: f64 = 300.0;
/// A job that leaves a line in `runs`.
pub const WORK: &str = "echo $ZKLOCK_SLOT >>runs";
/// A job that touches `started`, and ends with the status given to [`Fleet::end_job`].
pub const GATED: &str = "echo $ZKLOCK_SLOT >>runs; : >started; read -r status <gate; rm started; exit $status";

pub struct Fleet {
    scene: Scene,
    /// The start of the five-minute slot in which the test began.
    epoch: Timestamp,
    gate: File,
}

impl std::ops::Deref for Fleet {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Fleet {
    pub fn new() -> Self {
        Self::of(Scene::default())
    }

    pub fn of(scene: Scene) -> Self {
        nix::unistd::mkfifo(&scene.file("gate"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let gate = File::options().read(true).write(true).open(scene.file("gate")).unwrap();
        let epoch = Timestamp::from_second(Timestamp::now().as_second() / PERIOD as i64 * PERIOD as i64).unwrap();
        Self { scene, epoch, gate }
    }

    /// Makes a fleet with the same lock, clock and jobs, whose hosts run another zklock.
    pub fn with_binary(&self, binary: PathBuf) -> Self {
        Self { scene: self.scene.with_binary(binary), epoch: self.epoch, gate: self.gate.try_clone().unwrap() }
    }

    /// So many seconds into the first slot.
    pub fn time(&self, seconds: f64) -> Timestamp {
        self.epoch + SignedDuration::from_millis((seconds * 1e3).round() as i64)
    }

    pub fn label(&self, seconds: f64) -> String {
        self.time(seconds).to_string()
    }

    /// A program on a new host, whose wall clock stands at `time(seconds)`. Its timers run as usual.
    pub fn on_host(&self, seconds: f64, program: impl AsRef<std::ffi::OsStr>) -> Command {
        static NEXT_HOST: AtomicUsize = AtomicUsize::new(0);
        let mut command = self.command("faketime");
        command.at(&format!("host{}", NEXT_HOST.fetch_add(1, Ordering::Relaxed)));
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("TZ", "UTC0");
        command.args(["-m", "-f", &self.time(seconds).strftime("%F %T%.3f").to_string()]).arg(program);
        command
    }

    /// [`Scene::zklock`] on such a host.
    pub fn zklock_at(&self, seconds: f64, words: &str) -> Command {
        let mut command = self.on_host(seconds, self.binary());
        command.args(self.zklock(words).get_args());
        command
    }

    /// [`Scene::run`] on such a host.
    pub fn run_at(&self, seconds: f64, options: &str, script: &str) -> Command {
        let mut command = self.on_host(seconds, self.binary());
        command.args(self.run(options, script).get_args());
        command
    }

    /// Fires so many seconds into the first slot. That slot began up to five minutes ago and zklock refuses a clock that
    /// is ten minutes off, so a run that is to start needs `seconds` from -180 to 600.
    pub fn fire_at(&self, seconds: f64, options: &str, script: &str) -> Command {
        self.run_at(seconds, &format!("--once-per 5m {options}"), script)
    }

    /// Fires at the start of the first slot.
    pub fn fire(&self, options: &str, script: &str) -> Command {
        self.fire_at(0.0, options, script)
    }

    /// Starts a run of [`GATED`], and waits for its job.
    #[track_caller]
    pub fn begin(&self, mut command: Command) -> Running {
        let running = command.start();
        self.await_file("started");
        running
    }

    pub fn end_job(&self, status: i32) {
        (&self.gate).write_all(format!("{status}\n").as_bytes()).unwrap();
    }

    /// The slot of each job that has started; empty text for a key.
    pub fn runs(&self) -> Vec<String> {
        self.read("runs").lines().map(Into::into).collect()
    }

    /// The runs in the history. Missed slots are left out, since they depend on when the test runs.
    #[track_caller]
    pub fn history(&self) -> Vec<Value> {
        let rows = self.zklock("history $LOCK --json --connect-timeout 30s").finish().json();
        rows.into_iter().filter(|row| row["outcome"] != "missed").collect()
    }

    /// One text field of the history, newest first.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<String> {
        self.history().iter().map(|run| run[field].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        self.column("outcome")
    }

    #[track_caller]
    pub fn await_outcomes(&self, outcomes: &[&str]) {
        eventually(&format!("the history is {outcomes:?}"), || self.outcomes() == outcomes);
    }

    pub fn record(&self, name: &str) -> String {
        format!("{}.runs/{name}", self.path)
    }

    pub fn records(&self) -> Vec<String> {
        let names = self.nodes().children(&format!("{}.runs", self.path));
        names.into_iter().filter(|name| name != "latest").collect()
    }

    /// Stores the record that a run of `sh` would have left in the slot that starts then.
    pub fn plant(&self, seconds: f64, period: f64, outcome: &str) {
        let run = json!({"id": "1", "program": "sh", "started_at": self.label(seconds), "outcome": outcome});
        let record = json!({"version": 1, "period": "5m", "slot_ends_at": self.label(seconds + period), "runs": [run]});
        self.nodes().put(&self.record(&self.label(seconds)), record.to_string().as_bytes());
    }
}

/// Signals the zklock that faketime started.
pub fn signal(host: &Running, signal: Signal) {
    harness::send(children_of(host.pid())[0], signal);
}

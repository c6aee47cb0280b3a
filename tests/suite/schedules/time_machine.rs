//! A ZooKeeper server whose wall clock can be moved ahead.

use std::process::Command;

use harness::{Config, Launch, Running, Scene, Server, Signal, class_path, eventually};
use jiff::Timestamp;

use super::fleet::{Fleet, signal};
use super::host_name::OnHost;

pub struct TimeMachine {
    pub fleet: Fleet,
    process: Option<Running>,
    pub server: Server,
}

impl TimeMachine {
    pub fn start() -> Self {
        let server = Server::prepare(Config::default().with_long_sessions());
        let fleet = Fleet::of(Scene::on(server.address()));
        fleet.write("clock", "+0");
        let mut java = following_the_clock(&fleet);
        java.args(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", &class_path()]);
        let process =
            java.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain").arg(server.data_dir().join("zoo.cfg"));
        let process = process.start();
        eventually("ZooKeeper serves", || {
            assert!(process.is_running(), "ZooKeeper ended: {}", process.stderr_so_far());
            server.ask("srvr").contains("Mode: ")
        });
        Self { fleet, process: Some(process), server }
    }

    /// Sets the clock to `fleet.time(seconds)`, from where it runs on.
    pub fn go_to(&self, seconds: f64) {
        let ahead = self.fleet.time(seconds).duration_since(Timestamp::now()).as_secs();
        self.fleet.write("clock.new", format!("{ahead:+}"));
        std::fs::rename(self.fleet.file("clock.new"), self.fleet.file("clock")).unwrap();
    }

    /// [`Scene::run`] on a host whose clock moves with the server's.
    pub fn run(&self, options: &str, script: &str) -> Command {
        let mut command = following_the_clock(&self.fleet);
        command.arg(harness::binary()).args(self.fleet.run(options, script).get_args());
        command
    }

    pub fn seconds_to(&self, time: Timestamp) -> f64 {
        time.duration_since(self.fleet.time(0.0)).as_secs_f64()
    }

    /// Moves the server's clock to this time, and prepares a shell line on a host whose clock stands there.
    pub fn shell_at(&self, time: Timestamp, host: &str, line: &str) -> Command {
        self.go_to(self.seconds_to(time));
        let mut command = self.fleet.on_host(self.seconds_to(time), "sh");
        command.at(host).args(["-c", line]);
        command
    }
}

fn following_the_clock(fleet: &Fleet) -> Command {
    let mut command = fleet.command("faketime");
    command.args(["-m", "-f", "+0", "env", "-u", "FAKETIME"]).env("FAKETIME_TIMESTAMP_FILE", fleet.file("clock"));
    command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    // With its fix for the monotonic clock, libfaketime makes Java's timed waits spin.
    command.env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
    command
}

impl Drop for TimeMachine {
    /// faketime removes its shared memory only if it outlives its child.
    fn drop(&mut self) {
        if let Some(process) = self.process.take().filter(Running::is_running) {
            signal(&process, Signal::SIGKILL);
            process.finish();
        }
    }
}

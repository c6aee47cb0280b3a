//! One run of zklock: launches it, watches it to its end, and reports what was seen from outside.

mod inject;
mod report;

use std::time::{Duration, Instant};

use harness::{Launch, PATIENCE, Proxy, Running};
use jiff::Timestamp;

pub use self::report::{Exposure, Report};
use super::World;
use super::checks::Job;
use super::cpu_limit::LimitedLoad;
use super::fault::{Fault, Kind, LONG_SESSION};
use super::workload::Workload;
use crate::faults::probe::Probe;

/// A run may have to wait for a long session to expire, or for a job under the CPU limit, before its turn comes.
const STUCK_AFTER: Duration = LONG_SESSION.saturating_add(PATIENCE);

/// These are the conditions under which a workload runs.
pub struct Conditions {
    pub session: Duration,
    /// zklock is told only of the server with this index.
    pub only_server: Option<usize>,
    pub fault: Option<Fault>,
    /// The job runs on until the ensemble's fault of this number is over.
    pub holds_through: Option<usize>,
    pub load: Option<LimitedLoad>,
}

pub struct Run<'a> {
    world: &'a World,
    links: &'a [Proxy],
    workload: Workload,
    zklock: Running,
    conditions: Conditions,
    launched: Instant,
    launched_at: Timestamp,
    replies_dropped_before: usize,
}

impl<'a> Run<'a> {
    /// Starts zklock. All that varies between two starts of one scheduled job is in the environment.
    pub fn launch(world: &'a World, links: &'a [Proxy], workload: Workload, conditions: Conditions) -> Self {
        let scene = &world.scene;
        let mut command = conditions.load.as_ref().map_or_else(|| scene.zklock(""), |load| load.zklock(scene));
        command.args(["run", "--kill-after", "500ms"]).args(workload.options.split_whitespace());
        command.args(["--", "sh", "-c", r#"eval "$SCRIPT""#]).env("SCRIPT", &workload.script);
        let servers = conditions.only_server.map_or(links, |index| &links[index..=index]);
        command.env("ZKLOCK_SERVERS", servers.iter().map(Proxy::address).collect::<Vec<_>>().join(","));
        command.env("ZKLOCK_SESSION_TIMEOUT", conditions.session.as_secs().to_string());
        let (launched, launched_at, replies_dropped_before) = (Instant::now(), Timestamp::now(), dropped(links));
        let zklock = command.start();
        Self { world, links, workload, zklock, conditions, launched, launched_at, replies_dropped_before }
    }

    /// Injects the run's fault, lets its jobs end, and waits until zklock and the job are gone or stuck.
    pub fn complete(self) -> Report {
        let mut own_faults = Vec::from_iter(self.conditions.fault.filter(|&fault| self.inject(fault)));
        self.conditions.load.iter().for_each(LimitedLoad::stop);
        self.watch_until(|| {
            if self.conditions.holds_through.is_none_or(|number| self.world.windows.is_over(number)) {
                self.started_jobs().for_each(|job| job.probe.let_end());
            }
            self.is_over()
        });
        if dropped(self.links) > self.replies_dropped_before {
            own_faults.push(Fault { kind: Kind::DropReply, duration: Duration::ZERO, delay: None });
        }
        let (job, is_over) = (self.job(), self.is_over());
        Report {
            options: self.workload.options.clone(),
            firing: self.workload.firing.clone(),
            exit_code_of_job: self.workload.exit_code,
            session: self.conditions.session,
            own_faults,
            windows: self.world.windows.since(self.launched),
            launched_at: self.launched_at,
            ended_at: Timestamp::now(),
            started: job.started(),
            token: job.probe.token(),
            slot: job.probe.slot(),
            has_finished: job.probe.has_finished(),
            has_unfinished_job: self.workload.jobs.iter().any(|job| job.is_unfinished()),
            stderr: self.zklock.stderr_so_far(),
            status: is_over.then(|| self.zklock.finish().status),
        }
    }

    /// Returns the outermost job.
    fn job(&self) -> &Job {
        &self.workload.jobs[0]
    }

    fn started_jobs(&self) -> impl Iterator<Item = &Job> {
        self.workload.jobs.iter().map(|job| &**job).filter(|job| job.started().is_some())
    }

    fn is_over(&self) -> bool {
        !self.zklock.is_running() && !self.job().probe.is_alive()
    }

    /// Watches until the condition holds, or the run is stuck. Time in a fault of the ensemble does not count.
    fn watch_until(&self, condition: impl Fn() -> bool) {
        let start = Instant::now();
        let outage = || self.world.windows.since(start).iter().map(|window| window.duration).sum();
        self.watch_for(Duration::MAX, || condition() || start.elapsed() > STUCK_AFTER + outage());
    }

    /// Shows the checks each job that starts or dies, until the condition holds or `limit` has passed.
    fn watch_for(&self, limit: Duration, condition: impl Fn() -> bool) {
        let start = Instant::now();
        loop {
            let is_met = condition();
            self.workload.jobs.iter().for_each(|job| self.world.checks.observe(job, self.launched));
            if is_met || start.elapsed() >= limit {
                return;
            } else if !condition() {
                Probe::await_news(self.workload.jobs.iter().map(|job| &job.probe));
            }
        }
    }
}

/// Counts the replies that the links have dropped so far.
fn dropped(links: &[Proxy]) -> usize {
    links.iter().map(Proxy::faults_sprung).sum()
}

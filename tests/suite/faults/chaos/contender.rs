//! One host: it runs zklock again and again over links of its own, and suffers one fault at a time.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use harness::{Launch, Op, PATIENCE, Proxy, Running, children_of, send};

use super::World;
use super::checker::Finding;
use super::schedule::{Fault, Kind};
use super::workload::{self, Run};
use crate::faults::probe::Probe;

/// Longer than a session and its expiry, so that a job which wrongly survives a KILL meets its successor.
const AFTERMATH: Duration = Duration::from_secs(5);
/// Storms can follow one another, and a job that sat them all out would look like a stuck lock.
const LONGEST_STAY: Duration = Duration::from_secs(10);

pub fn contend(world: &World, number: usize, mut rng: Rng) {
    let links: Vec<_> = world.ensemble.servers.iter().map(|server| Proxy::to(server.port)).collect();
    let servers = links.iter().map(Proxy::address).collect::<Vec<_>>().join(",");
    let dropped_replies = || links.iter().map(Proxy::faults_sprung).sum::<usize>();
    while world.goes_on() {
        let run = workload::choose(&world.scene, number, &mut rng);
        let (sits_out_storms, op) = (rng.bool(), [Op::Multi, Op::GetChildren, Op::Close][rng.usize(..3)]);
        let (fault, dropped_before) = (world.schedule.take_due(world.checker.acquisitions(), false), dropped_replies());
        let drops_reply = fault.is_some_and(|fault| fault.kind == Kind::DropReply);
        if drops_reply {
            // Which server zklock will choose is not known, so later runs meet the other traps.
            links.iter().for_each(|link| link.drop_reply_to(op, ""));
        }
        let mut command = world.scene.zklock(&format!("run {} -- sh -c", run.options));
        let zklock = command.arg(&run.script).env("ZKLOCK_SERVERS", &servers).start();
        let attempt = Attempt { world, links: &links, run, zklock, launched: Instant::now(), sits_out_storms };
        let has_hit = attempt.see_through(fault.filter(|_| !drops_reply));
        if let Some(fault) = fault {
            world.schedule.settle(fault, has_hit || (drops_reply && dropped_replies() > dropped_before));
        }
        links.iter().for_each(|link| drop(link.take_requests()));
    }
}

struct Attempt<'a> {
    world: &'a World,
    links: &'a [Proxy],
    run: Run,
    zklock: Running,
    launched: Instant,
    /// Its job runs on while the ensemble is in trouble.
    sits_out_storms: bool,
}

impl Attempt<'_> {
    /// Whether the fault hit.
    fn see_through(self, fault: Option<Fault>) -> bool {
        let (job, checker) = (&self.run.jobs[0], &self.world.checker);
        let has_hit = fault.is_some_and(|fault| self.suffer(fault));
        let is_over = self.watch_until(PATIENCE, || {
            let stays = self.sits_out_storms && self.launched.elapsed() < LONGEST_STAY;
            if !(stays && self.world.is_stormy.load(Relaxed)) {
                self.run.jobs.iter().filter(|job| job.has_started()).for_each(|job| job.probe.let_end());
            }
            !self.zklock.is_running() && !job.probe.is_alive()
        });
        let story = || format!("zklock run {} under {fault:?}: {}", self.run.options, self.zklock.stderr_so_far());
        if !is_over {
            checker.report(Finding::Stuck, story());
            return has_hit;
        }
        let story = story();
        let status = self.zklock.finish().status;
        let was_killed = has_hit && status.signal() == Some(SIGKILL as i32);
        match status.code() {
            Some(0) if job.has_started() => {}
            Some(75) => {}
            Some(69) if !job.has_started() => {}
            _ if was_killed => {}
            _ => checker.report(Finding::WrongStatus, format!("{status}: {story}")),
        }
        checker.count_status(status);
        has_hit
    }

    fn suffer(&self, fault: Fault) -> bool {
        let (zklock, job) = (&self.zklock, &self.run.jobs[0]);
        match fault.early {
            Some(delay) => self.watch_until(delay.saturating_sub(self.launched.elapsed()), || false),
            None => self.watch_until(PATIENCE, || job.has_started() || !zklock.is_running()),
        };
        // zklock forks no other child, and adopts none while its guard lives.
        let Some(&guard) = children_of(zklock.pid()).first() else { return false };
        if fault.early.is_none() && !job.probe.is_alive() {
            return false;
        }
        match fault.kind {
            Kind::KillZklock => zklock.signal(SIGKILL),
            Kind::KillGuard => send(guard, SIGKILL),
            Kind::KillGroup => zklock.signal_group(SIGKILL),
            Kind::StopZklock => zklock.signal(SIGSTOP),
            Kind::StopGuard => send(guard, SIGSTOP),
            Kind::StopGroup => zklock.signal_group(SIGSTOP),
            _ => self.links.iter().for_each(Proxy::silence),
        }
        match fault.kind {
            Kind::KillZklock | Kind::KillGuard | Kind::KillGroup => {
                self.watch_until(AFTERMATH, || !zklock.is_running() && !job.probe.is_alive());
            }
            // Waking the guard is up to zklock.
            Kind::StopGuard => _ = self.watch_until(fault.lasts / 4, || false),
            _ => {
                job.is_cut_off.store(job.probe.is_alive(), Relaxed);
                self.watch_until(fault.lasts, || false);
                job.is_cut_off.store(false, Relaxed);
                self.links.iter().for_each(Proxy::resume);
                if fault.kind != Kind::SilenceLink {
                    zklock.signal_group(SIGCONT);
                }
            }
        }
        true
    }

    /// Shows the checker each job that starts. False if the limit comes first.
    fn watch_until(&self, limit: Duration, condition: impl Fn() -> bool) -> bool {
        let start = Instant::now();
        loop {
            let is_met = condition();
            for job in &self.run.jobs {
                self.world.checker.observe(job, self.launched);
            }
            if is_met || start.elapsed() >= limit {
                return is_met;
            } else if !condition() {
                Probe::await_news(self.run.jobs.iter().map(|job| &job.probe));
            }
        }
    }
}

//! Injects the faults of the ensemble, one at a time, and records when each began and ended.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::{Ensemble, Server, Signal, send};

use super::fault::{Fault, Kind};
use super::{Settings, World};

/// A fault waits at most this long for jobs that will hold their locks through it.
const LONGEST_NOTICE: Duration = Duration::from_secs(1);

/// A window lasts from just before a fault until every server serves again.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub kind: Kind,
    pub start: Instant,
    pub duration: Duration,
}

/// A notice tells the contenders of a fault that is about to begin.
#[derive(Clone, Copy)]
pub struct Notice {
    pub number: usize,
    /// The fault hits the server with this index, or all servers if it is a slow disk.
    pub victim: usize,
}

/// This records the ensemble's faults, which are numbered from 0.
#[derive(Default)]
pub struct FaultWindows {
    notice: Mutex<Option<Notice>>,
    /// These are each fault's kind, its start, and its end once it has one.
    begun: Mutex<Vec<(Kind, Instant, Option<Instant>)>>,
}

impl FaultWindows {
    /// Returns the notice of the fault that is about to begin, if there is one.
    pub fn upcoming(&self) -> Option<Notice> {
        *self.notice.lock().unwrap()
    }

    pub fn is_over(&self, number: usize) -> bool {
        self.begun.lock().unwrap().get(number).is_some_and(|(.., end)| end.is_some())
    }

    /// Returns the parts of the windows that lie between `since` and now.
    pub fn since(&self, since: Instant) -> Vec<Window> {
        let begun = self.begun.lock().unwrap();
        let clip = |&(kind, start, end): &(Kind, Instant, Option<Instant>)| {
            let start = start.max(since);
            Some(Window { kind, start, duration: end.unwrap_or_else(Instant::now).checked_duration_since(start)? })
        };
        begun.iter().rev().map_while(clip).collect()
    }

    fn record(&self, kind: Kind, inject: impl FnOnce()) {
        self.begun.lock().unwrap().push((kind, Instant::now(), None));
        inject();
        self.begun.lock().unwrap().last_mut().unwrap().2 = Some(Instant::now());
    }
}

/// Injects each fault of the ensemble as it becomes due, until the chaos run ends.
pub fn inject_all(world: &World, settings: &Settings) {
    while world.should_continue() {
        let Some(fault) = world.plan.take_due(world.checks.acquisitions(), Kind::hits_ensemble) else {
            sleep(Duration::from_millis(20));
            continue;
        };
        let _turn = world.long_fault_turn.lock().unwrap();
        let ensemble = &world.ensemble;
        let victim = if fault.kind == Kind::IsolateFollower { ensemble.follower() } else { ensemble.leader() };
        give_notice(world, victim, settings);
        world.windows.record(fault.kind, || {
            inject(ensemble, victim, fault, settings);
            ensemble.servers.iter().for_each(Server::await_serving);
        });
        world.plan.settle(fault, true);
    }
}

/// Announces a fault, and gives the runs that start from now on time to reach the heads of their queues.
fn give_notice(world: &World, victim: usize, settings: &Settings) {
    let number = world.windows.begun.lock().unwrap().len();
    *world.windows.notice.lock().unwrap() = Some(Notice { number, victim });
    let (start, enough) = (Instant::now(), world.checks.acquisitions() + 2 * settings.contenders as u64);
    while world.checks.acquisitions() < enough && start.elapsed() < LONGEST_NOTICE {
        sleep(Duration::from_millis(20));
    }
    *world.windows.notice.lock().unwrap() = None;
}

fn inject(ensemble: &Ensemble, victim: usize, fault: Fault, settings: &Settings) {
    let server = &ensemble.servers[victim];
    match fault.kind {
        Kind::KillLeader => server.restart(),
        Kind::PauseLeader => {
            send(server.pid(), Signal::SIGSTOP);
            sleep(fault.duration);
            send(server.pid(), Signal::SIGCONT);
        }
        Kind::IsolateLeader | Kind::IsolateFollower => {
            ensemble.isolate(victim);
            sleep(fault.duration);
            ensemble.heal();
        }
        Kind::SlowDisk => {
            // A write can wait for two syncs, and the leader drops a follower that takes longer than `syncLimit`.
            ensemble.servers.iter().for_each(|server| server.set_sync_time(settings.sync_limit / 3));
            sleep(fault.duration);
            ensemble.servers.iter().for_each(|server| server.set_sync_time(Duration::ZERO));
        }
        other => unreachable!("{other:?} is a fault of a contender"),
    }
}

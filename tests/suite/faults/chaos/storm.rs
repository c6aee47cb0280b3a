//! The faults of the ensemble: one at a time, beside those of the contenders.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use harness::{Server, Signal, send};

use super::World;
use super::schedule::{Fault, Kind};

pub fn brew(world: &World) {
    while world.goes_on() {
        let Some(fault) = world.schedule.take_due(world.checker.acquisitions(), true) else {
            sleep(Duration::from_millis(20));
            continue;
        };
        // Some holders now stay, so that the fault meets running jobs.
        world.is_stormy.store(true, Relaxed);
        sleep(Duration::from_millis(300));
        inflict(world, fault);
        world.is_stormy.store(false, Relaxed);
        world.ensemble.servers.iter().for_each(Server::await_serving);
        world.schedule.settle(fault, true);
    }
}

fn inflict(World { ensemble, .. }: &World, fault: Fault) {
    let victim = if fault.kind == Kind::IsolateFollower { ensemble.follower() } else { ensemble.leader() };
    let server = &ensemble.servers[victim];
    match fault.kind {
        Kind::KillLeader => server.restart(),
        Kind::PauseLeader => {
            send(server.pid(), Signal::SIGSTOP);
            sleep(fault.lasts);
            send(server.pid(), Signal::SIGCONT);
        }
        _ => {
            ensemble.isolate(victim);
            sleep(fault.lasts);
            ensemble.heal();
        }
    }
}

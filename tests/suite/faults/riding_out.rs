//! With default settings and a 2 s tick, jobs and waiters come through an ensemble's everyday troubles.

use std::time::{Duration, Instant};

use harness::{Config, Ensemble, Scene, Server, step, throughout};

use super::contend_at;

/// By this age a lease is as far behind the clock as it gets.
const SETTLED: Duration = Duration::from_secs(13);
/// A settled lease that is not renewed stops its job sooner than this.
const PROOF: Duration = Duration::from_secs(22);

fn stock() -> Config {
    Config { tick_ms: 2000, ..Config::default() }
}

/// Puts a holder and its waiter on each server, and expects the trouble to change nothing for them.
fn ride_out(servers: &[Server], calm: Duration, trouble: impl FnOnce()) {
    let addresses = servers.iter().map(Server::address).collect::<Vec<_>>().join(",");
    let queue_at = |server| {
        let scene = Scene::on(&addresses);
        ([(); 2].map(|()| contend_at(&scene, server, "")), scene)
    };
    let queues: Vec<_> = servers.iter().map(queue_at).collect();
    let is_undisturbed = || {
        for ([holder, waiter], _) in &queues {
            assert!(holder.process.is_running(), "{}", holder.process.stderr_so_far());
            assert!(waiter.process.is_running(), "{}", waiter.process.stderr_so_far());
        }
        queues.iter().all(|([_, waiter], _)| !waiter.has_started())
    };
    let start = Instant::now();
    throughout(calm, "the waiters wait", is_undisturbed);
    trouble();
    throughout(PROOF.max((SETTLED + PROOF).saturating_sub(start.elapsed())), "the waiters wait", is_undisturbed);
    for ([holder, waiter], _scene) in queues {
        holder.release();
        let steps = waiter.release().stderr;
        assert_eq!(steps.matches(step::QUEUED).count(), 1, "the waiter lost its place: {steps}");
    }
}

#[test]
fn a_killed_leader() {
    let ensemble = Ensemble::start_direct(stock());
    ride_out(&ensemble.servers, SETTLED, || ensemble.servers[ensemble.leader()].kill());
}

#[test]
fn a_rolling_restart() {
    let ensemble = Ensemble::start_direct(stock());
    ride_out(&ensemble.servers, Duration::ZERO, || ensemble.servers.iter().for_each(Server::restart));
}

#[test]
fn a_follower_that_is_cut_off() {
    let ensemble = Ensemble::start(stock());
    ride_out(&ensemble.servers, SETTLED, || ensemble.isolate(ensemble.follower()));
}

#[test]
fn a_leader_that_is_silently_cut_off() {
    let ensemble = Ensemble::start(stock());
    ride_out(&ensemble.servers, SETTLED, || ensemble.isolate(ensemble.leader()));
}

#[test]
fn a_restart_of_a_lone_server() {
    let servers = [Server::start(stock())];
    ride_out(&servers, SETTLED, || servers[0].restart());
}

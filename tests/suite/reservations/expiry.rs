//! A reservation ends when its time is up by ZooKeeper's clock, whatever the hosts' clocks say.

use std::time::{Duration, Instant};

use harness::{Launch, Op, Scene, Stopwatch, eventually, scene_with_link, step, throughout};

use super::{is_free, release, reserve};
use crate::kinds::foreign::Foreign;
use crate::kinds::stage::Stage;
use crate::schedules::fleet::Fleet;

const HOURS: f64 = 5.0 * 3600.0;

#[test]
fn a_waiter_does_not_poll_and_starts_within_a_second_of_the_expiry() {
    let (scene, link, via) = scene_with_link();
    reserve(&scene, "--ttl 1h");
    let waiter = scene.block(&via);
    link.take_requests();
    let requests = link.take_requests_until_settled(1);
    assert!(requests.iter().all(|request| request.is_heartbeat() || request.is(Op::Ping, "")), "{requests:?}");

    let before_renewal = Instant::now();
    reserve(&scene, "--ttl 3s");
    let stopwatch = Stopwatch::start();
    waiter.await_start();
    stopwatch.assert_under(Duration::from_secs(4), "the expiry");
    assert!(before_renewal.elapsed() >= Duration::from_secs(3));
    release(&scene, "a").exits(75);
    waiter.release();
}

#[test]
fn an_expired_reservation_that_nobody_has_cleared_is_over() {
    let commands = [
        ("status $LOCK", 0),
        ("release $LOCK --owner a", 75),
        ("run -p $LOCK --owner a true", 75),
        ("run -n -p $LOCK true", 0),
    ];
    for (command, status) in commands {
        let scene = Scene::default();
        reserve(&scene, "--ttl 1s");
        scene.zklock("status $LOCK -w 50").finish().exits(0);
        assert!(scene.zklock("list $LOCK").finish().stdout.contains(" expired"));
        scene.zklock(command).finish().exits(status);
    }
}

#[test]
fn its_limit_ends_with_it() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1s --limit 2");
    scene.zklock("status $LOCK -w 50").finish().exits(0);
    assert!(scene.admits("--limit 3"));
}

#[test]
fn a_renewal_moves_a_waiters_time() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 10s");
    let waiter = scene.block("");
    reserve(&scene, "--ttl 1h -n");
    throughout(Duration::from_secs(11), "it waits", || !waiter.has_started());
}

#[test]
fn a_host_whose_clock_is_hours_off_changes_nothing() {
    for shift in [HOURS, -HOURS] {
        let fleet = Fleet::new();
        let on_host = |command: &str| fleet.zklock_at(shift, command).finish();
        on_host("acquire $LOCK --ttl 1h --owner a").exits(0);
        assert!(!fleet.admits(""));
        on_host("run -n -p $LOCK true").exits(1);
        on_host("status $LOCK").exits(1);
        on_host("run -p $LOCK --owner a sleep 0.2").exits(0).quietly();
        on_host("acquire $LOCK --ttl 1s --owner a").exits(0);
        on_host("status $LOCK -w 50").exits(0);
        on_host("run -n -p $LOCK true").exits(0);
    }
}

#[test]
fn a_waiter_behind_another_library_clears_it() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let acquire = scene.zklock("acquire -v $LOCK --ttl 1s").start_until(step::WAITING);
    let foreign = Foreign::contend(&scene, "curator-mutex");
    eventually("it has queued", || scene.list().len() == 3);
    let waiter = scene.block("");
    holder.release();
    acquire.finish().exits(0);
    foreign.await_start();
    foreign.finish();
    waiter.release();
}

#[test]
fn a_semaphores_waiter_takes_whichever_place_expires() {
    let scene = Scene::default();
    ["a", "b", "c"].iter().for_each(|owner| reserve(&scene, &format!("--limit 3 --ttl 1h --owner {owner}")));
    let waiter = scene.block("--limit 3");
    reserve(&scene, "--limit 3 --ttl 1s --owner b");
    waiter.await_start();
    assert_eq!(scene.rows("owner"), ["a", "c", "null"]);
    assert!(!is_free(&scene));
}

//! Lost replies, requests that are held up, and restarts.

use harness::{Config, Ensemble, Launch, Op, Scene, Server, Signal, before_expiry, scene_with_link, step};

use super::{is_free, release, reserve};
use crate::kinds::stage::Stage;

/// Only the transaction that makes a reservation has these names with their number.
pub const MAKING: &str = "-lock-0000000000";

#[test]
fn a_lost_reply_changes_no_outcome() {
    let (scene, link, via) = scene_with_link();
    let steps = [
        ("acquire $LOCK --ttl 1h", MAKING, 1),
        ("acquire $LOCK --ttl 2h", "ttl_ms", 1),
        ("run -p $LOCK true", MAKING, 1),
        ("release $LOCK", MAKING, 0),
    ];
    for (done, (command, request, left)) in steps.into_iter().enumerate() {
        link.drop_reply_to(Op::Multi, request);
        scene.zklock(&format!("{via} {command}")).env("ZKLOCK_OWNER", "a").finish().exits(0).quietly();
        assert_eq!(
            (link.faults_sprung(), scene.nodes().children(&scene.path).len()),
            (done + 1, 3 * left),
            "{command}"
        );
    }
}

#[test]
fn of_a_renewal_and_a_clearing_that_cross_the_first_to_arrive_wins() {
    for renewal_is_first in [true, false] {
        let ((scene, waiters_link, waiter_via), (_, owners_link, owner_via)) = (scene_with_link(), scene_with_link());
        let (clearing, renewal) =
            (waiters_link.hold_back(Op::Multi, MAKING), owners_link.hold_back(Op::Multi, "ttl_ms"));
        // Long enough for the renewal to read it in time, and short enough for that request to be waited for.
        reserve(&scene, "--ttl 5s");
        let renewer = scene.zklock(&format!("acquire -v $LOCK --ttl 1h --owner a {owner_via}")).start();
        renewal.await_held();
        let waiter = scene.block(&waiter_via);
        clearing.await_held();
        if renewal_is_first {
            renewal.release();
            renewer.finish().exits(0);
            let waits = waiter.process.stderr_so_far().matches(step::WAITING).count();
            clearing.release();
            waiter.process.await_steps(step::WAITING, waits + 1);
            assert_eq!(scene.rows("state owner"), ["holding a", "waiting null"]);
        } else {
            clearing.release();
            waiter.await_start();
            renewal.release();
            renewer.await_step(step::WAITING);
            assert_eq!(scene.rows("state owner"), ["holding null", "waiting a"]);
        }
    }
}

#[test]
fn a_release_that_is_held_up_spares_the_owners_next_reservation() {
    let (scene, link, via) = scene_with_link();
    reserve(&scene, "--ttl 1h");
    let delete = link.hold_back(Op::Multi, MAKING);
    let slow = scene.zklock(&format!("release $LOCK --owner a {via}")).start();
    delete.await_held();
    scene.nodes().delete(scene.root());
    reserve(&scene, "--ttl 1h");
    delete.release();
    slow.finish().exits(0);
    assert!(!is_free(&scene));
}

#[test]
fn a_run_that_is_held_up_does_not_enter_a_reservation_that_has_ended() {
    let (scene, link, via) = scene_with_link();
    reserve(&scene, "--ttl 1h");
    let entering = link.hold_back(Op::Multi, MAKING);
    let slow = scene.run(&format!("--owner a {via}"), ": >ran").start();
    entering.await_held();
    let next = scene.block("");
    release(&scene, "a").exits(0);
    next.await_start();
    entering.release();
    slow.finish().refuses(75, "holds no reservation");
    assert!(!scene.has("ran"));
}

#[test]
fn an_acquire_that_is_killed_before_it_ends_is_undone() {
    let (scene, link, via) = scene_with_link();
    let making = link.hold_back(Op::Multi, MAKING);
    let acquire = scene.zklock(&format!("acquire $LOCK --ttl never {via}")).start();
    making.await_held();
    acquire.signal(Signal::SIGSTOP);
    making.release();
    before_expiry("it is reserved", || scene.rows("pid") == ["null"]);
    acquire.signal(Signal::SIGKILL);
    before_expiry("it is free", || is_free(&scene));
}

#[test]
fn an_acquire_that_cannot_tell_says_so() {
    let (scene, link, via) = scene_with_link();
    let making = link.hold_back(Op::Multi, MAKING);
    let acquire = scene.zklock(&format!("acquire $LOCK --ttl never --owner a {via}")).start();
    making.await_held();
    acquire.signal(Signal::SIGTERM);
    acquire.finish().dies_of(Signal::SIGTERM).saying("may be reserved for 'a'");
}

#[test]
fn a_reservation_survives_a_restart_of_the_whole_ensemble() {
    let ensemble = Ensemble::start_direct(Config { tick_ms: 2000, durable: true, ..Config::default() });
    let scene = Scene::on(ensemble.addresses());
    reserve(&scene, "--ttl 1h");
    ensemble.servers.iter().for_each(Server::kill);
    ensemble.servers.iter().for_each(Server::launch);
    ensemble.servers.iter().for_each(Server::await_serving);
    assert!(!scene.admits(""));
    scene.run("--owner a", "true").finish().exits(0);
    scene.zklock("release $LOCK --owner a --connect-timeout 50").finish().exits(0);
    assert!(scene.admits(""));
}

//! A release wakes only those it concerns, however long the queue.

use harness::{Launch, Op, Scene, eventually, scene_with_link, step};
use zookeeper_client::CreateMode;

use super::stage::Stage;

/// Counts the reads of all waiters, from the release of the last holder until all are at rest again.
/// Plain nodes stand in for all waiters but `real` ones, in the middle of the queue.
fn release_costs(expected: usize, holders: usize, waiters: usize, real: usize) {
    let (scene, proxy, via) = scene_with_link();
    let mode = if holders > 1 { format!("--limit {holders}") } else { String::new() };
    let mut holders: Vec<_> = (0..holders).map(|_| scene.hold(&mode)).collect();
    let wait = |_| scene.block(&format!("{mode} {via}"));
    let _front: Vec<_> = (0..real / 2).map(wait).collect();
    for _ in real..waiters {
        scene.nodes().create(&format!("{}/lock-", scene.path), b"", CreateMode::EphemeralSequential);
    }
    let _back: Vec<_> = (real / 2..real).map(wait).collect();

    proxy.take_requests();
    holders.pop().unwrap().release();
    let mut requests = vec![];
    // The successor sets its watches only once its job has run for a moment.
    eventually("the successor watches for `break`", || {
        requests.extend(proxy.take_requests());
        requests.iter().any(|request| request.is(Op::Exists, ".stop"))
    });
    requests.extend(proxy.take_requests_until_settled(real));
    // Heartbeats come with time, not with a release.
    let reads: Vec<_> = requests.iter().filter(|one| !one.is(Op::Multi, "") && !one.is(Op::Ping, "")).collect();
    assert_eq!(reads.len(), expected, "with {waiters} waiters");
}

/// The successor lists once, and watches its own three nodes and for `break`.
const SUCCESSOR: usize = 5;

#[test]
fn a_release_costs_the_same_at_10_and_at_500_waiters() {
    for waiters in [10, 500] {
        release_costs(SUCCESSOR, 1, waiters, 10);
    }
}

#[test]
fn in_a_semaphore_the_other_waiters_that_it_wakes_read_nothing() {
    for waiters in [10, 500] {
        release_costs(SUCCESSOR, 3, waiters, 10);
    }
}

/// Holders leave newest first, so each waiter is woken by as many releases as it can be.
#[test]
fn a_semaphores_waiter_lists_at_most_three_times() {
    const LIMIT: usize = 5;
    let (scene, proxy, via) = scene_with_link();
    let mode = format!("--limit {LIMIT}");
    let mut holders: Vec<_> = (0..LIMIT).map(|_| scene.hold(&mode)).collect();
    let others: Vec<_> = (0..2 * LIMIT).map(|_| scene.block(&mode)).collect();
    let last = scene.block(&format!("{mode} {via}"));
    // Nor does a wake-up with no news cost a listing.
    last.process.signal(harness::Signal::SIGWINCH);
    let status = format!("/proc/{}/status", last.process.pid());
    eventually("it has read the signal", || {
        std::fs::read_to_string(&status).unwrap().contains("ShdPnd:\t0000000000000000")
    });
    for next in others.into_iter().chain([last]) {
        assert!(!next.has_started());
        holders.pop().unwrap().release();
        next.await_start();
        holders.push(next);
    }
    let listings = proxy.take_requests().iter().filter(|request| request.is(Op::GetChildren, "")).count();
    assert!(listings <= 3, "{listings}");
}

#[test]
fn a_waiter_that_reconnects_does_not_list_and_is_still_woken() {
    for mode in ["-x", "-s", "--limit 2"] {
        let (scene, proxy, via) = scene_with_link();
        let holder = scene.hold("");
        let waiter = scene.block(&format!("{mode} {via}"));
        proxy.take_requests();
        proxy.cut();
        waiter.process.await_steps(step::WAITING, 2);
        assert!(!proxy.take_requests().iter().any(|request| request.is(Op::GetChildren, "")));
        holder.release();
        waiter.await_start();
    }
}

#[test]
fn a_queue_too_long_for_java_is_named_and_still_served() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let lengthen = || {
        let name = format!("{}/{}-lock-", scene.path, "x".repeat(100_000));
        scene.nodes().create(&name, b"", CreateMode::EphemeralSequential)
    };
    let mut others = Vec::from([(); 10].map(|()| lengthen()));
    scene.run("-n", "true").finish().exits(1).quietly();
    others.push(lengthen());
    let waiter = scene.run("", "true").start();
    waiter.await_step("jute.maxbuffer");
    others.iter().for_each(|node| scene.nodes().delete(node));
    holder.release();
    waiter.finish().refuses(0, "1 MiB");
}

#[test]
#[ignore = "runs 1,500 processes; scripts/test --test suite kinds:: -- --ignored"]
fn a_release_costs_the_same_with_500_real_waiters() {
    release_costs(SUCCESSOR, 1, 500, 500);
}

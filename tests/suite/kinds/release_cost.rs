//! A release wakes only those it concerns, however long the queue.

use harness::{Op, Proxy, Scene, Server, eventually};
use zookeeper_client::CreateMode;

use super::stage::Stage;

/// The reads of all waiters, from the release of the first holder until its successor has set its own watches.
/// Plain nodes stand in for all waiters but `real` ones, in the middle of the queue.
fn reads_for_a_release(holders: usize, waiters: usize, real: usize) -> usize {
    let (scene, proxy) = (Scene::default(), Proxy::to(Server::shared().port));
    let mode = if holders > 1 { format!("--limit {holders}") } else { String::new() };
    let mut holders: Vec<_> = (0..holders).map(|_| scene.hold(&mode)).collect();
    let wait = |_| scene.block(&format!("{mode} -z {}", proxy.address()));
    let _front: Vec<_> = (0..real / 2).map(wait).collect();
    for _ in real..waiters {
        scene.nodes().create(&format!("{}/lock-", scene.path), b"", CreateMode::EphemeralSequential);
    }
    let _back: Vec<_> = (real / 2..real).map(wait).collect();

    proxy.take_requests();
    holders.remove(0).release();
    let mut requests = vec![];
    eventually("the successor has set its watches", || {
        requests.extend(proxy.take_requests());
        requests.iter().any(|request| request.is(Op::Exists, ".stop"))
    });
    // Heartbeats come with time, not with a release.
    requests.iter().filter(|request| !request.is(Op::Multi, "") && !request.is(Op::Ping, "")).count()
}

/// One listing, a watch on each of its three nodes, and one for `break`.
const READS: usize = 5;

#[test]
fn a_release_costs_the_same_at_10_and_at_500_waiters() {
    for holders in [1, 3] {
        assert_eq!([10, 500].map(|waiters| reads_for_a_release(holders, waiters, 10)), [READS; 2]);
    }
}

#[test]
#[ignore = "runs 1,500 processes; scripts/test --test suite kinds:: -- --ignored"]
fn a_release_costs_the_same_with_500_real_waiters() {
    assert_eq!(reads_for_a_release(1, 500, 500), READS);
}

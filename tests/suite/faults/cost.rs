//! Holding and waiting cost next to nothing, whatever the network does.

use std::time::{Duration, Instant};

use harness::{
    Launch, Op, Proxy, Running, SHORT_SESSION, Scene, Signal, cpu_time, free_port, scene_with_link, step, throughout,
};

/// Each zklock and its guard use under 1% of a core for a while. A loop that spins gets more on any machine.
#[track_caller]
fn assert_idle(state: &str, zklocks: &[&Running]) {
    let pids: Vec<_> = zklocks.iter().flat_map(|zklock| [zklock.pid(), zklock.guard()]).collect();
    let (start, before) = (Instant::now(), pids.iter().map(|&pid| cpu_time(pid)).collect::<Vec<_>>());
    throughout(Duration::from_secs(3), "all run", || zklocks.iter().all(|zklock| zklock.is_running()));
    for (&pid, before) in pids.iter().zip(before) {
        let used = cpu_time(pid).saturating_sub(before);
        assert!(used < start.elapsed() / 100, "{state}: {used:?} of processor time in {:?}", start.elapsed());
    }
}

#[test]
fn no_state_of_a_holder_or_waiter_burns_the_processor() {
    let (scene, link, via) = scene_with_link();
    let (holder, waiter) = (scene.hold(&via), scene.enqueue(&via));
    let both = [&holder.process, &waiter.process];
    assert_idle("connected", &both);
    link.silence();
    assert_idle("awaiting a reply", &both);
    link.cut();
    assert_idle("awaiting a connection", &both);
}

#[test]
fn a_server_that_is_down_does_not_burn_the_processor() {
    let (scene, link, via) = scene_with_link();
    let (holder, waiter) = (scene.hold(&format!("-v {via}")), scene.enqueue(&format!("-v {via}")));
    let both = [&holder.process, &waiter.process];
    drop(link);
    both.iter().for_each(|zklock| zklock.await_step("connection refused"));
    assert_idle("refused", &both);
}

#[test]
fn a_server_that_hangs_up_on_everyone_is_not_hammered() {
    let link = Proxy::to(free_port());
    let scene = Scene::on(link.address());
    let zklock = scene.run("-v", "true").start();
    zklock.await_step(&link.address());
    assert_idle("hung up on", &[&zklock]);
}

#[test]
fn a_zklock_that_was_suspended_for_long_comes_to_rest() {
    let scene = Scene::default();
    let (_holder, waiter) = (scene.hold(""), scene.enqueue(&format!("-v {SHORT_SESSION}")));
    waiter.process.signal(Signal::SIGSTOP);
    assert_idle("stopped", &[&waiter.process]);
    assert_idle("stopped", &[&waiter.process]);
    waiter.process.signal(Signal::SIGCONT);
    waiter.process.await_steps(step::CONNECTED, 2);
    assert_idle("continued", &[&waiter.process]);
}

/// In a new network namespace even loopback is down, so every `connect` fails at once.
#[test]
#[ignore = "needs root"]
fn an_unreachable_network_does_not_burn_the_processor_as_root() {
    let scene = Scene::default();
    let zklock = scene.shell("exec unshare --net zklock run -v -p $LOCK --connect-timeout 12s true").start();
    zklock.await_step("unreachable");
    assert_idle("unreachable", &[&zklock]);
    zklock.finish().exits(69);
}

#[test]
fn a_holder_or_waiter_makes_at_most_one_write_a_second() {
    let (scene, holders_link, via) = scene_with_link();
    let (_, waiters_link, waiter_via) = scene_with_link();
    let (holder, waiter) = (scene.hold(&via), scene.enqueue(&waiter_via));
    let start = Instant::now();
    let links = [holders_link, waiters_link];
    links.iter().for_each(|link| drop(link.take_requests()));
    throughout(Duration::from_secs(15), "both run", || holder.process.is_running() && waiter.process.is_running());
    for link in links {
        let requests = link.take_requests();
        let writes = requests.iter().filter(|request| request.is(Op::Multi, "")).count() as u64;
        assert!((3..=start.elapsed().as_secs()).contains(&writes), "{writes} writes in {:?}", start.elapsed());
        // Setting the watches may fall into the count; polling would add far more.
        let others = requests.iter().filter(|request| !request.is(Op::Multi, "") && !request.is(Op::Ping, ""));
        assert!(others.count() <= 4, "{requests:?}");
    }
}

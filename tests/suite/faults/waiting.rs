//! A waiter keeps its place, never runs out of turn, and does not wait longer than it was told.

use std::time::{Duration, Instant};

use harness::{
    Config, Launch, Op, Proxy, SHORT_SESSION, Scene, Server, Signal, Stopwatch, eventually, scene_with_link, step,
    throughout,
};

use crate::kinds::stage::Stage;

#[test]
fn a_waiter_whose_session_expired_queues_again_at_the_back() {
    let scene = Scene::default();
    let (holder, sleeper, third) = (scene.hold(""), scene.enqueue(&format!("-v {SHORT_SESSION}")), scene.enqueue(""));
    sleeper.process.signal(Signal::SIGSTOP);
    eventually("its session expires", || scene.list().len() == 2);
    // The node that it watched goes while it sleeps.
    holder.release();
    third.await_start();
    sleeper.process.signal(Signal::SIGCONT);
    scene.await_listed(&sleeper.process);
    assert!(!sleeper.has_started());
    third.release();
    sleeper.release().saying(step::NEW_SESSION);
}

#[test]
fn a_waiter_that_slept_through_its_turn_does_not_take_it() {
    let scene = Scene::default();
    let (holder, sleeper, third) = (scene.hold(""), scene.enqueue(SHORT_SESSION), scene.enqueue(""));
    sleeper.process.signal(Signal::SIGSTOP);
    holder.release();
    third.await_start();
    sleeper.process.signal(Signal::SIGCONT);
    scene.await_listed(&sleeper.process);
    assert!(!sleeper.has_started());
    third.release();
    sleeper.release().quietly();
}

#[test]
fn a_wait_of_many_session_timeouts_keeps_its_place() {
    let scene = Scene::default();
    let (holder, patient, later) = (scene.hold(""), scene.enqueue(SHORT_SESSION), scene.enqueue(""));
    throughout(Duration::from_secs(33), "it waits", || patient.process.is_running() && !patient.has_started());
    holder.release();
    patient.await_start();
    assert!(!later.has_started());
    patient.release().quietly();
    later.release();
}

#[test]
fn when_the_waiter_ahead_gives_up_the_next_keeps_waiting() {
    let scene = Scene::default();
    let (holder, quitter, next) = (scene.hold(""), scene.enqueue(""), scene.contend("-v"));
    next.process.await_step(step::WAITING);
    quitter.process.signal(Signal::SIGTERM);
    next.process.await_steps(step::WAITING, 2);
    assert!(!next.has_started());
    holder.release();
    next.release();
}

#[test]
fn a_holder_that_goes_between_the_listing_and_the_watch_is_noticed() {
    let (scene, link, via) = scene_with_link();
    let holder = scene.hold("");
    link.silence_before(Op::GetData, &scene.path);
    let waiter = scene.contend(&via);
    eventually("the watch is held back", || link.faults_sprung() == 1);
    holder.release();
    link.resume();
    waiter.release().quietly();
}

#[test]
fn a_holder_that_goes_while_the_waiter_is_disconnected_is_noticed() {
    let (scene, link, via) = scene_with_link();
    let (holder, waiter) = (scene.hold(""), scene.contend(&format!("-v {via}")));
    waiter.process.await_step(step::WAITING);
    link.silence();
    link.cut();
    holder.release();
    link.resume();
    waiter.release();
}

#[test]
fn a_waiter_that_is_cut_off_for_a_session_timeout_exits_69() {
    let (scene, link, via) = scene_with_link();
    let (_holder, waiter) = (scene.hold(""), scene.enqueue(&format!("{via} {SHORT_SESSION}")));
    let silenced = Instant::now();
    link.silence();
    waiter.process.finish().refuses(69, &link.address());
    assert!((8..24).contains(&silenced.elapsed().as_secs()), "{:?}", silenced.elapsed());
}

#[test]
fn a_waiter_lets_holders_go_first_once_however_many_servers_come_back() {
    let server = Server::start(Config::default().with_long_sessions());
    let (scene, links) = (Scene::on(server.address()), [(); 4].map(|()| Proxy::to(server.port)));
    let holder = scene.hold("");
    let waiter = scene.block(&format!("-z {}", links.each_ref().map(Proxy::address).join(",")));
    server.kill();
    links.iter().for_each(|link| waiter.process.await_step(&format!("{}: ", link.address())));
    server.restart();
    holder.release();
    waiter.await_start();
    let log = waiter.process.stderr_so_far();
    assert_eq!(log.matches("holders connect first").count(), 1, "{log}");
}

/// Goes silent at each step of a wait. Until zklock has seen the holder, it cannot say busy.
#[test]
fn no_wait_outlasts_its_limit_by_a_second() {
    let outlasts_little = |op, status| {
        let (scene, link, via) = scene_with_link();
        let _holder = scene.hold("");
        link.silence_before(op, "");
        let stopwatch = Stopwatch::start();
        let outcome = scene.run(&format!("-w 5 {via}"), "true").finish().exits(status);
        stopwatch.assert_under(Duration::from_secs(6), &format!("a wait that met silence at {op:?}"));
        assert!(outcome.took >= Duration::from_secs(5), "{outcome:?}");
        assert_eq!(link.faults_sprung(), 1, "{op:?}");
    };
    std::thread::scope(|scope| {
        for (op, status) in [(Op::Connect, 69), (Op::Multi, 69), (Op::GetData, 69), (Op::Close, 1)] {
            scope.spawn(move || outlasts_little(op, status));
        }
    });
}

#[test]
fn a_limit_that_comes_while_the_waiter_is_cut_off_means_busy() {
    let (scene, link, via) = scene_with_link();
    let _holder = scene.hold("");
    let stopwatch = Stopwatch::start();
    let waiter = scene.run(&format!("-v -w 5 {via}"), "true").start_until(step::WAITING);
    link.silence();
    link.cut();
    waiter.finish().exits(1);
    stopwatch.assert_under(Duration::from_secs(6), "the wait");
}

#[test]
fn a_run_whose_writes_are_too_slow_for_a_lease_gives_way() {
    let (scene, link, via) = scene_with_link();
    let holder = scene.hold("");
    let waiter = scene.enqueue(&format!("{via} --session-timeout 12s"));
    // Heartbeats still succeed, but each proof comes too late to start a job on.
    link.set_round_trip(Duration::from_millis(1450));
    throughout(Duration::from_secs(12), "it waits", || waiter.process.is_running());
    holder.release();
    waiter.process.finish().refuses(69, "too slow");
    scene.run("", "true").finish().exits(0);
}

/// A heartbeat is answered only after the watches that were asked for before it.
#[test]
fn a_waiter_gets_its_watches_set_on_a_swamped_server() {
    let (scene, link, via) = scene_with_link();
    let holders = [(); 20].map(|()| scene.hold("--limit 20"));
    link.set_gap(Duration::from_millis(200));
    let waiter = scene.contend(&format!("-v --limit 20 {SHORT_SESSION} {via}"));
    waiter.process.await_step(step::WAITING);
    link.set_gap(Duration::ZERO);
    holders.into_iter().for_each(|holder| drop(holder.release()));
    waiter.await_start();
}

#[test]
fn a_waiter_keeps_its_place_through_any_number_of_breaks() {
    let (scene, link, via) = scene_with_link();
    let (holder, waiter) = (scene.hold(""), scene.contend(&format!("-v {via}")));
    // By then it has also read who the holder is, so that read takes none of the faults.
    waiter.process.await_step(step::BLOCKED);
    (0..22).for_each(|_| link.drop_reply_to(Op::GetData, &scene.path));
    link.cut();
    for breaks in 1..=22 {
        eventually("it tries again", || {
            assert!(waiter.process.is_running(), "{}", waiter.process.stderr_so_far());
            link.faults_sprung() >= breaks
        });
    }
    waiter.process.await_steps(step::WAITING, 2);
    holder.release();
    waiter.await_start();
    assert_eq!(link.faults_sprung(), 22);
}

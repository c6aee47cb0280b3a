//! Servers that are slow, full, frozen or not quite ZooKeeper.

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use harness::{
    ALONE, Config, Holder, Launch, Op, STUBBORN, Scene, Server, Signal, Stopwatch, before_expiry, eventually,
    free_port, scene_with_link, step, throughout,
};

use super::setting;

fn stock() -> Config {
    Config { tick_ms: 2000, ..Config::default() }
}

#[track_caller]
fn are_undisturbed(holders: &[Holder]) -> bool {
    holders.iter().for_each(|holder| assert!(holder.process.is_running(), "{}", holder.process.stderr_so_far()));
    true
}

/// `SLOW_SYNC_SECONDS` lengthens it.
#[test]
fn ten_holders_run_on_while_each_sync_takes_two_seconds() {
    let server = Server::start(Config { has_slow_disk: true, ..stock() });
    let scenes = [(); 10].map(|()| Scene::on(server.address()));
    let holders = scenes.each_ref().map(|scene| scene.hold(""));
    server.set_sync_time(Duration::from_secs(2));
    throughout(Duration::from_secs(setting("SLOW_SYNC_SECONDS", 45)), "all hold", || are_undisturbed(&holders));
    server.set_sync_time(Duration::ZERO);
    holders.into_iter().for_each(|holder| _ = holder.release().quietly());
}

#[test]
fn holders_get_back_into_a_full_server_before_waiters() {
    let server = Server::start(stock().line("maxClientCnxns=12"));
    let scenes = [(); 5].map(|()| Scene::on(server.address()));
    let holders = scenes.each_ref().map(|scene| scene.hold("-v"));
    let waiters = [(); 30].map(|()| scenes[0].contend("-v --connect-timeout 5m"));
    for waiter in &waiters {
        let has_tried = || [step::QUEUED, "hung up"].iter().any(|text| waiter.process.stderr_so_far().contains(text));
        eventually("it has queued or been turned away", has_tried);
    }
    server.kill();
    holders.iter().for_each(|holder| holder.process.await_step("connection refused"));
    server.launch();
    holders.iter().for_each(|holder| holder.process.await_steps(step::CONNECTED, 2));
    holders.into_iter().for_each(|holder| _ = holder.release());
}

#[test]
fn another_session_in_answer_to_a_reconnect_does_not_extend_the_lease() {
    let (scene, link, via) = scene_with_link();
    let holder = scene.run(&format!("{via} --session-timeout 8s"), &format!("{ALONE}; {STUBBORN}")).start();
    scene.await_file("stubborn");
    let next = scene.run("-v", ALONE).start_until(step::WAITING);
    link.forget_sessions();
    link.cut();
    holder.finish().refuses(75, "session expired");
    next.finish().exits(0);
    scene.assert_no_overlap();
}

#[test]
fn term_ends_a_record_or_a_release_that_is_stuck() {
    for (request, text, cause) in
        [(Op::Multi, "succeeded", "could not record the run as succeeded"), (Op::Close, "", "could not release")]
    {
        let (scene, link, via) = scene_with_link();
        link.silence_before(request, text);
        let run = scene.run(&format!("{via} --once k"), "true").start();
        eventually("the server has frozen", || link.faults_sprung() == 1);
        let stopwatch = Stopwatch::start();
        run.signal(Signal::SIGTERM);
        let outcome = run.finish();
        stopwatch.assert_under(Duration::from_secs(1), "ending");
        outcome.exits(0).saying(cause);
    }
}

#[test]
fn a_success_is_recorded_after_an_outage_longer_than_the_session() {
    let (scene, link, via) = scene_with_link();
    link.silence_before(Op::Multi, "succeeded");
    let run = scene.run(&format!("{via} --once k --session-timeout 8s --connect-timeout 2m"), "true").start();
    let outcome = || scene.zklock("history $LOCK --json").finish().json()[0]["outcome"].clone();
    eventually("the server has frozen", || link.faults_sprung() == 1);
    eventually("the session has expired", || outcome() == "lost");
    throughout(Duration::from_secs(4), "it keeps trying", || run.is_running());
    link.resume();
    run.finish().exits(0).quietly();
    assert_eq!(outcome(), "succeeded");
}

#[test]
fn a_reply_without_end_is_refused() {
    let listener = TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    let scene = Scene::on(listener.local_addr().unwrap().to_string());
    let flood = std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(&i32::MAX.to_be_bytes()).unwrap();
        (0..2000).take_while(|_| client.write_all(&[0; 1 << 20]).is_ok()).count()
    });
    let run = scene.run("", ": >ran").start();
    before_expiry("it gives up", || !run.is_running());
    run.finish().refuses(69, "a reply of over 64 MiB");
    assert!(flood.join().unwrap() < 128 && !scene.has("ran"));
}

#[test]
fn a_hard_quota_is_named_and_does_not_keep_a_reservation() {
    let server = Server::start(Config::default().java_option("-Dzookeeper.enforceQuota=true"));
    let scene = Scene::on(server.address());
    scene.nodes().put(&scene.path, b"data");
    scene.zklock("acquire $LOCK --ttl 1h --owner a").finish().exits(0);
    let mut set_quota = scene.command("java");
    set_quota.args(["-XX:TieredStopAtLevel=1", "-cp", &harness::class_path(), "org.apache.zookeeper.ZooKeeperMain"]);
    set_quota.args(["-server", &server.address(), "setquota", "-N", "1", scene.root()]).finish().exits(0);
    for options in ["", "--once k"] {
        scene.run(options, ": >ran").finish().refuses(78, "a hard quota");
    }
    assert!(!scene.has("ran"));
    for (command, status) in [("status $LOCK", 1), ("release $LOCK --owner a", 0), ("status $LOCK", 0)] {
        scene.zklock(command).finish().exits(status);
    }
    assert_eq!(scene.nodes().data(&scene.path), b"data");
}

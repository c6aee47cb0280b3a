//! A job that ignores TERM and has a detached grandchild is dead before the next holder starts.

use std::time::Duration;

use harness::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use harness::{
    ALONE, Config, Ensemble, Launch, Running, SHORT_SESSION, STUBBORN, Scene, Server, Stopwatch, eventually, is_alive,
    scene_with_link, send, step,
};

use super::LAYOUTS;

/// Starts a stubborn holder, and another run that waits for it.
fn queue_two(scene: &Scene, options: [&str; 2]) -> [Running; 2] {
    let holder = scene.run(options[0], &format!("{ALONE}; {STUBBORN}")).start();
    eventually("the holder's job starts", || {
        assert!(holder.is_running(), "it ended: {}", holder.stderr_so_far());
        scene.has("stubborn")
    });
    let next = scene.run(&format!("-v {}", options[1]), ALONE).start_until(step::WAITING);
    assert!(holder.is_running(), "it ended before it was harmed: {}", holder.stderr_so_far());
    [holder, next]
}

/// Harms a stubborn holder while another run waits, and expects that one to run alone. Returns the holder.
fn succeed(scene: &Scene, options: [&str; 2], harm: impl FnOnce(&Running)) -> Running {
    let [holder, next] = queue_two(scene, options);
    harm(&holder);
    next.finish().exits(0);
    scene.assert_no_overlap();
    holder
}

/// The session lasts 40 s, so only a clean-up can pass the lock on within a second.
fn is_succeeded_at_once(options: &str, harm: impl Fn(&Running), then: impl Fn(Running)) {
    let scene = Scene::default();
    let [holder, next] = queue_two(&scene, [options; 2]);
    let stopwatch = Stopwatch::start();
    harm(&holder);
    next.finish().exits(0);
    stopwatch.assert_under(Duration::from_secs(1), "passing the lock on");
    scene.assert_no_overlap();
    then(holder);
    assert!(scene.list().is_empty());
}

fn stop(holder: &Running) {
    holder.signal(SIGSTOP);
    eventually("zklock has stopped", || {
        std::fs::read_to_string(format!("/proc/{}/stat", holder.pid())).unwrap().contains(") T ")
    });
}

#[test]
fn zklock_is_killed() {
    for layout in LAYOUTS {
        let options = format!("--layout {layout}");
        is_succeeded_at_once(&options, |holder| holder.signal(SIGKILL), |holder| _ = holder.finish().dies_of(SIGKILL));
    }
}

#[test]
fn the_process_group_is_killed() {
    is_succeeded_at_once("", |holder| holder.signal_group(SIGKILL), |holder| _ = holder.finish().dies_of(SIGKILL));
}

#[test]
fn the_guard_is_killed() {
    let reports = |holder: Running| _ = holder.finish().refuses(75, "its guard was killed");
    is_succeeded_at_once("", |holder| send(holder.guard(), SIGKILL), reports);
}

#[test]
fn zklock_is_stopped() {
    let holder = succeed(&Scene::default(), [SHORT_SESSION, ""], |holder| holder.signal(SIGSTOP));
    holder.signal(SIGCONT);
    holder.finish().refuses(75, "lost");
}

#[test]
fn the_process_group_is_stopped() {
    let holder = succeed(&Scene::default(), [SHORT_SESSION, ""], |holder| holder.signal_group(SIGSTOP));
    holder.signal_group(SIGCONT);
    holder.finish().refuses(75, "lost");
}

#[test]
fn the_link_goes_silent() {
    let (scene, link, via) = scene_with_link();
    let holder = succeed(&scene, [&format!("{SHORT_SESSION} {via}"), ""], |_| link.silence());
    holder.finish().refuses(75, "lost");
}

#[test]
fn a_stopped_guard_does_not_disturb_the_job() {
    let scene = Scene::default();
    let holder = scene.hold("");
    send(holder.process.guard(), SIGSTOP);
    holder.release().quietly();
}

#[test]
fn the_guard_is_stopped_and_the_link_goes_silent() {
    let (scene, link, via) = scene_with_link();
    let holder = succeed(&scene, [&format!("{SHORT_SESSION} {via}"), ""], |holder| {
        send(holder.guard(), SIGSTOP);
        link.silence();
    });
    holder.finish().refuses(75, "lost");
}

#[test]
fn a_stopped_guard_wakes_by_itself_when_zklock_is_stopped_too() {
    succeed(&Scene::default(), [SHORT_SESSION, ""], |holder| {
        let guard = holder.guard();
        stop(holder);
        send(guard, SIGSTOP);
    });
}

/// Outside the promise: only the command itself is sure to die.
#[test]
fn zklock_and_its_guard_killed_together_take_the_command_with_them() {
    let scene = Scene::default();
    let holder = scene.run("", "echo $$ >pid; exec sleep 120").start();
    let (command, guard) = (scene.await_pid("pid"), holder.guard());
    stop(&holder);
    send(guard, SIGKILL);
    holder.signal(SIGKILL);
    eventually("the command is dead", || !is_alive(command));
}

#[test]
fn the_deadline_follows_a_shorter_grant() {
    let server = Server::start(Config::default().line("maxSessionTimeout=8000"));
    succeed(&Scene::on(server.address()), ["--session-timeout 40s", ""], |holder| holder.signal(SIGSTOP));
}

/// Until `syncLimit` runs out, here long after the session, such a server still answers pings and reads.
#[test]
fn the_holders_server_is_cut_off_from_the_leader() {
    let ensemble = Ensemble::start(Config::default().with_long_sessions().line("syncLimit=175"));
    let (leader, follower) = (ensemble.leader(), ensemble.follower());
    // A server's first writes are slow, and must not use up the holder's lease.
    Scene::on(ensemble.servers[follower].address()).run("", "true").finish().exits(0);
    // Three servers on a busy machine are too slow for a short session.
    let options = format!("--session-timeout 20s -z {}", ensemble.servers[follower].address());
    let scene = Scene::on(ensemble.servers[leader].address());
    let holder = succeed(&scene, [&options, ""], |_| ensemble.isolate(follower));
    holder.finish().refuses(75, "lost");
}

#[test]
fn a_job_that_is_cut_off_gets_term_first() {
    let (scene, link, via) = scene_with_link();
    let script = "trap ': >tidied; exit' TERM; : >started; sleep 120 & wait";
    let holder = scene.run(&format!("--session-timeout 24s {via}"), script).start();
    scene.await_file("started");
    link.silence();
    holder.finish().refuses(75, "not renewed in time");
    assert!(scene.has("tidied"));
}

#[test]
fn a_guard_that_cannot_clean_up_gives_up() {
    let (scene, link, via) = scene_with_link();
    let (mut guard, options) = (0, format!("{SHORT_SESSION} {via}"));
    succeed(&scene, [&options, ""], |holder| {
        guard = holder.guard();
        link.silence();
        holder.signal(SIGKILL);
    });
    eventually("the guard has ended", || !is_alive(guard));
}

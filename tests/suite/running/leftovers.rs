//! Processes that remain when the command ends.

use harness::Signal::*;
use harness::{ALONE, Launch, STUBBORN, Scene, eventually, is_alive, send};

const WORKER: &str = "sleep 120 & echo $! >worker";
/// Waits for the daemon's `setsid`, as a service manager or ssh does.
const DAEMON: &str = "(setsid sh -c 'echo $$ >daemon; exec sleep 120' &); until [ -s daemon ]; do sleep 0.01; done";

#[test]
fn a_worker_is_waited_for_and_named_once() {
    let scene = Scene::default();
    let run = scene.run("", &format!("{WORKER}; exit 3")).start();
    let worker = scene.await_pid("worker");
    eventually("it is named", || run.stderr_so_far().contains(&worker.to_string()));
    scene.run("-w 0.5", "true").finish().exits(1);
    send(worker, SIGKILL);
    run.finish().refuses(3, "keeping the lock");
    scene.assert_no_nodes();
}

#[test]
fn a_daemon_lives_on_without_the_lock() {
    let scene = Scene::default();
    scene.run("", DAEMON).finish().exits(0).quietly();
    scene.assert_no_nodes();
    assert!(is_alive(scene.await_pid("daemon")));
    send(scene.await_pid("daemon"), SIGKILL);
}

#[test]
fn a_worker_that_later_becomes_a_daemon_is_let_go() {
    let scene = Scene::default();
    let run = scene.run("", "mkfifo gate; (read -r _ <gate; exec setsid sleep 120) & echo $! >worker").start();
    eventually("it is waited for", || run.stderr_so_far().contains("keeping the lock"));
    scene.write("gate", "\n");
    run.finish().exits(0);
    assert!(is_alive(scene.await_pid("worker")));
    send(scene.await_pid("worker"), SIGKILL);
}

#[test]
fn a_worker_that_keeps_forking_anew_is_not_missed() {
    let scene = Scene::default();
    scene.write("hop", r#"if [ "$1" -gt 0 ]; then sh hop $(($1 - 1)) & else touch landed; fi"#);
    scene.run("", "sh hop 500").finish().exits(0);
    assert!(scene.has("landed"));
}

#[test]
fn wait_all_waits_for_daemons_too() {
    let scene = Scene::default();
    let run = scene.run("--leftovers wait-all", DAEMON).start();
    eventually("it is waited for", || run.stderr_so_far().contains("keeping the lock"));
    scene.run("-n", "true").finish().exits(1);
    send(scene.await_pid("daemon"), SIGKILL);
    run.finish().exits(0);
}

#[test]
fn kill_ends_them_all_and_keeps_the_status() {
    let scene = Scene::default();
    let job = format!("trap '' TERM; {WORKER}; {DAEMON}; exit 3");
    scene.run("--leftovers kill --kill-after 0.2", &job).finish().exits(3).quietly();
    assert!(!is_alive(scene.await_pid("worker")) && !is_alive(scene.await_pid("daemon")));
}

#[test]
fn detach_lets_them_all_go() {
    let scene = Scene::default();
    scene.run("--leftovers detach", WORKER).finish().exits(0).quietly();
    scene.assert_no_nodes();
    assert!(is_alive(scene.await_pid("worker")));
    send(scene.await_pid("worker"), SIGKILL);
}

#[test]
fn after_term_nothing_is_left_whatever_was_asked() {
    for leftovers in ["wait", "detach"] {
        let scene = Scene::default();
        let job = format!("{DAEMON}; trap 'exit 4' TERM; {WORKER}; wait");
        let run = scene.run(&format!("--leftovers {leftovers}"), &job).start();
        let worker = scene.await_pid("worker");
        run.signal(SIGTERM);
        run.finish().exits(4);
        assert!(!is_alive(worker) && !is_alive(scene.await_pid("daemon")));
    }
}

#[test]
fn a_signal_ends_the_wait_for_leftovers() {
    let scene = Scene::default();
    let run = scene.run("", WORKER).start();
    eventually("it is waited for", || run.stderr_so_far().contains("keeping the lock"));
    run.signal(SIGTERM);
    run.finish().dies_of(SIGTERM);
    assert!(!is_alive(scene.await_pid("worker")));
}

#[test]
fn max_runtime_covers_leftovers() {
    let scene = Scene::default();
    scene.run("--max-runtime 1s", WORKER).finish().exits(124);
    assert!(!is_alive(scene.await_pid("worker")));
}

#[test]
fn without_its_guard_zklock_kills_the_job_but_not_the_callers_children() {
    let scene = Scene::default();
    let mut caller = scene.shell("sleep 120 & echo $! >logger; exec zklock run -p $LOCK -c \"$JOB\"");
    let run = caller.env("JOB", format!("{ALONE}; {STUBBORN}")).start();
    scene.await_file("stubborn");
    send(run.guard(), SIGKILL);
    run.finish().refuses(75, "guard was killed");
    scene.run("-n", ALONE).finish().exits(0);
    scene.assert_no_overlap();
    assert!(is_alive(scene.await_pid("logger")));
    send(scene.await_pid("logger"), SIGKILL);
}

//! KILL that reaches more than one zklock process.

use std::time::{Duration, Instant};

use harness::Signal::SIGKILL;
use harness::{
    ALONE, Launch, SHORT_SESSION, STUBBORN, Scene, before_expiry, eventually, is_alive, send, step, throughout,
};

#[test]
fn a_nested_run_on_another_path_is_freed_when_the_outer_job_is_killed() {
    for victim in ["zklock", "guard"] {
        let scene = Scene::default();
        let mut outer = scene.run("", "zklock run -p $LOCK-inner -c \"$JOB\"");
        let outer = outer.env("JOB", format!("{ALONE}; {STUBBORN}")).start();
        scene.await_file("stubborn");
        send(if victim == "guard" { outer.guard() } else { outer.pid() }, SIGKILL);
        let killed = Instant::now();
        scene.run("", ALONE).finish().exits(0);
        scene.zklock("run -p $LOCK-inner -- sh -c").arg(ALONE).finish().exits(0);
        // The inner session would last for 40 s.
        assert!(killed.elapsed() < Duration::from_secs(15), "after KILL of the {victim}: {:?}", killed.elapsed());
        scene.assert_no_overlap();
    }
}

/// Runs a holder and then `kill` in a pid namespace of the test's own, where a search finds only their processes.
fn kill_in_namespace(scene: &Scene, kill: &str, afterwards: &str) {
    let job = format!("echo $$ >command; {ALONE}; {STUBBORN}");
    let script =
        format!("zklock run -p $LOCK -c \"$JOB\" & until [ -e stubborn ]; do sleep 0.01; done; {kill}; {afterwards}");
    let mut namespace = scene.command("unshare");
    namespace.args(["--kill-child", "-pf", "--mount-proc", "sh", "-c", &script]).env("JOB", job).finish().exits(0);
}

#[test]
#[ignore = "needs root"]
fn killing_by_name_misses_the_guard_as_root() {
    let scene = Scene::default();
    kill_in_namespace(&scene, "kill -9 $(pgrep -f '^zklock')", &format!("zklock run -w 20 -p $LOCK -c '{ALONE}'"));
    scene.assert_no_overlap();
}

#[test]
#[ignore = "needs root"]
fn killing_by_executable_still_kills_the_command_as_root() {
    // Both are stopped first, so that neither can do the killing.
    let kill = "both=$(pidof $(command -v zklock)); kill -STOP $both; kill -9 $both";
    kill_in_namespace(&Scene::default(), kill, "while ps -o stat= -p $(cat command) | grep -qv Z; do sleep 0.01; done");
}

#[test]
fn a_zklock_that_cannot_read_proc_keeps_the_lock_until_it_has_killed_its_dead_guards_job() {
    let scene = Scene::default();
    let holder = scene.run("", &format!("{ALONE}; sleep 120 & echo $! >pid; wait")).start();
    let worker = scene.await_pid("pid");
    let limit_files =
        |count| scene.shell(&format!("prlimit --pid {} --nofile={count}:", holder.pid())).finish().exits(0);
    let next = scene.run("-v", ALONE).start_until(step::WAITING);
    limit_files(3);
    send(holder.guard(), SIGKILL);
    throughout(Duration::from_secs(2), "the lock is kept", || holder.is_running() && next.is_running());
    limit_files(100);
    holder.finish().exits(75);
    next.finish().exits(0);
    assert!(!is_alive(worker));
    scene.assert_no_overlap();
}

#[test]
fn a_guard_that_cannot_read_proc_still_kills_the_command() {
    let scene = Scene::default();
    let holder = scene.run("", "echo $$ >pid; exec sleep 120").start();
    let command = scene.await_pid("pid");
    scene.shell(&format!("prlimit --pid {} --nofile=3:", holder.guard())).finish().exits(0);
    holder.signal(SIGKILL);
    before_expiry("the command is dead", || !is_alive(command));
}

#[test]
fn a_zklock_that_never_can_read_proc_again_says_so_when_its_lease_ends() {
    let scene = Scene::default();
    let holder = scene.run(SHORT_SESSION, "sleep 120 >&- 2>&- & echo $! >pid; wait").start();
    let worker = scene.await_pid("pid");
    scene.shell(&format!("prlimit --pid {} --nofile=3:", holder.pid())).finish().exits(0);
    send(holder.guard(), SIGKILL);
    eventually("zklock ends", || !holder.is_running());
    send(worker, SIGKILL);
    holder.finish().exits(75).saying("the job may still be running");
}

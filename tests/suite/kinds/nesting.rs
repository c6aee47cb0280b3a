//! A run inside a job that holds the same lock.

use harness::{ALONE, Launch, STUBBORN, Scene, Signal, eventually, scene_with_link, step, throughout};

use super::stage::{Stage, scripted};

#[test]
fn a_script_may_call_another_that_takes_its_lock() {
    for options in ["", "-s", "--limit 2", "--layout sequence", "--layout sibling", "--layout single"] {
        let nested = format!("zklock run -n -p $LOCK {options} -c 'echo $ZKLOCK_PATH; exit 42'");
        let scene = Scene::default();
        scene.run(options, &nested).finish().exits(42).quietly().printing(&format!("{}\n", scene.path));
    }
}

#[test]
fn it_passes_those_who_wait_for_the_job_and_leaves_the_lock_held() {
    for mode in ["-x", "-s"] {
        let scene = scripted();
        let job = format!("touch in; sh await go; zklock run -p $LOCK {mode} touch nested; touch out; sh await end");
        let outer = scene.run(mode, &job).start();
        scene.await_file("in");
        let waiter = scene.block("-x");
        scene.touch("go");
        scene.await_file("out");
        assert_eq!(scene.rows("path state"), ["/lock holding", "/lock waiting"]);
        assert!(scene.has("nested") && !waiter.has_started());
        scene.touch("end");
        outer.finish().exits(0).quietly();
        waiter.release();
    }
}

#[test]
fn parallel_nested_runs_take_turns() {
    for mode in ["-x", "--limit 2"] {
        let scene = Scene::default();
        scene.write("job", format!("{ALONE}; sleep 0.03; echo ran"));
        let job = format!("seq 8 | xargs -P 4 -n 1 zklock run -p $LOCK {mode} sh job");
        scene.run(mode, &job).finish().exits(0).quietly().printing(&"ran\n".repeat(8));
        scene.assert_no_overlap();
    }
}

#[test]
fn they_take_turns_at_every_level() {
    for mode in ["-x", "--limit 2"] {
        let scene = Scene::default();
        scene.write("job", format!("{ALONE}; sleep 0.05; echo ran"));
        let twice = |command: &str| format!("seq 2 | xargs -P 2 -n 1 zklock run -p $LOCK {mode} {command}");
        scene.write("third", twice("sh job"));
        scene.write("second", twice("sh third"));
        scene.run(mode, &twice("sh second")).finish().exits(0).quietly().printing(&"ran\n".repeat(8));
        scene.assert_no_overlap();
    }
}

#[test]
fn nested_readers_share_and_a_nested_writer_waits_for_them() {
    let scene = scripted();
    let job = "zklock run -p $LOCK -s -c 'touch in; sh await end' & sh await in
        zklock run -p $LOCK -s -n echo reader; zklock run -p $LOCK -x -n echo writer; touch end; wait";
    scene.run("-x", job).finish().exits(0).quietly().printing("reader\n");
}

#[test]
fn it_needs_neither_the_environment_nor_the_session() {
    let scene = Scene::default();
    let nested = "$(command -v zklock) run -z $ZKLOCK_SERVERS -n -p $LOCK echo ran";
    for launcher in ["exec env -i", "setsid -w", "setsid -w env -i"] {
        scene.run("", &format!("{launcher} {nested}")).finish().exits(0).quietly().printing("ran\n");
    }
}

#[test]
fn it_reaches_past_a_run_of_another_lock() {
    let scene = Scene::default();
    scene.run("", "zklock run -p $LOCK-b zklock run -n -p $LOCK -p $LOCK-b echo ran").finish().printing("ran\n");
}

#[test]
fn a_path_that_the_job_lacks_is_really_taken() {
    let scene = scripted();
    let _outer = scene.run("", "zklock run -p $LOCK -p $LOCK-b -c 'touch in; sh await end'").start();
    scene.await_file("in");
    scene.zklock("run -n -p $LOCK-b true").finish().exits(1);
}

#[test]
fn it_cannot_ask_for_more_than_the_job_has() {
    let scene = Scene::default();
    for (outer, inner, status, reason) in [
        ("-s", "-x", 64, "as shared, so waiting for it as exclusive would never end"),
        ("-s", "--limit 2", 64, "as shared, so waiting for it as semaphore"),
        ("--limit 2", "-x", 64, "as semaphore, so waiting for it as exclusive"),
        ("--limit 2", "-s", 64, "as semaphore, so waiting for it as shared"),
        ("--limit 2", "--limit 3", 78, "with --limit 2"),
        ("--limit 1", "--limit 3", 78, "with --limit 1"),
        ("-x", "-s zklock run -p $LOCK -x", 64, "as shared, so waiting for it as exclusive"),
    ] {
        let nested = format!("zklock run -p $LOCK {inner} echo ran");
        scene.run(outer, &nested).finish().refuses(status, reason).printing("");
    }
}

#[test]
fn a_nested_run_in_a_daemon_keeps_the_outer_lock() {
    a_daemon_keeps_the_outer_lock("");
}

#[test]
#[ignore = "needs root"]
fn so_does_one_with_its_own_mount_of_proc_as_root() {
    a_daemon_keeps_the_outer_lock("unshare --mount-proc");
}

fn a_daemon_keeps_the_outer_lock(launcher: &str) {
    for leftovers in ["wait", "detach"] {
        let scene = scripted();
        scene.write("job", format!("{ALONE}; touch in; sh await end"));
        let job = &format!("setsid -f {launcher} zklock run -p $LOCK sh job; sh await in; touch over");
        let outer = scene.run(&format!("--leftovers {leftovers}"), job).start();
        scene.await_file("over");
        let next = scene.run("-v", ALONE).start_until(step::WAITING);
        throughout(std::time::Duration::from_millis(700), "the outer run goes on", || outer.is_running());
        scene.touch("end");
        outer.finish().exits(0);
        next.finish().exits(0);
        scene.assert_no_overlap();
    }
}

#[test]
fn a_daemon_that_asks_just_as_the_job_ends_overlaps_nobody() {
    let scene = Scene::default();
    scene.write("job", format!("{ALONE}; sleep 0.03; echo >>ran"));
    for round in 1..=20 {
        let outer = scene.run("", &format!("setsid -f zklock run -p $LOCK sh job; sleep 0.0{round:02}")).start();
        scene.run("", "sleep 0.01; sh job").finish().exits(0);
        outer.finish().exits(0);
        eventually("both have run", || scene.read("ran").len() == 2 * round);
    }
    scene.assert_no_overlap();
}

#[test]
fn a_nested_job_dies_before_the_outer_lock_passes_on() {
    let scene = Scene::default();
    scene.write("job", format!("{ALONE}; {STUBBORN}"));
    let outer = scene.run("", "setsid -w zklock run -p $LOCK sh job").start();
    scene.await_file("stubborn");
    let next = scene.run("-v", ALONE).start_until(step::WAITING);
    outer.signal(Signal::SIGKILL);
    next.finish().exits(0);
    scene.assert_no_overlap();
}

/// With `is_killed`, it is the guard that releases.
fn a_daemon_asks_between_end_and_release(is_killed: bool) {
    let (scene, slow, via_slow) = scene_with_link();
    let (_, near, via_near) = scene_with_link();
    // The daemon learns of its enclosing job, but reaches ZooKeeper only once that job is over.
    near.silence_before(harness::Op::Ping, "");
    let (op, text) = if is_killed { (harness::Op::Multi, "succeeded") } else { (harness::Op::Close, "") };
    slow.silence_before(op, text);
    let daemon = format!("setsid -f zklock run -v {via_near} -p $LOCK touch ran 2>steps");
    let outer = scene.run(&format!("--once key {via_slow}"), &format!("mkfifo end; {daemon}; read -r _ <end")).start();
    eventually("the daemon is connecting", || near.faults_sprung() == 1);
    let guard = outer.guard();
    scene.write("end", "\n");
    eventually("the job is over", || slow.faults_sprung() == 1);
    if is_killed {
        outer.signal(Signal::SIGKILL);
        eventually("the guard is cleaning up", || {
            std::fs::read_link(format!("/proc/{guard}/fd/1")).unwrap().ends_with("null")
        });
    }
    near.resume();
    eventually("the daemon waits", || scene.read("steps").contains(step::WAITING));
    throughout(std::time::Duration::from_millis(300), "it sees no cycle", || !scene.read("steps").contains("cycle"));
    slow.resume();
    assert_eq!(outer.finish().status.success(), !is_killed);
    scene.await_file("ran");
}

#[test]
fn a_daemon_that_finds_its_job_ended_but_not_yet_released_waits() {
    a_daemon_asks_between_end_and_release(false);
}

#[test]
fn it_also_waits_while_the_guard_releases_for_a_killed_zklock() {
    a_daemon_asks_between_end_and_release(true);
}

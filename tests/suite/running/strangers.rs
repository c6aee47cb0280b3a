//! zklock signals only its own job, and reaps whatever else it adopts.

use harness::Signal::SIGKILL;
use harness::{ALONE, Launch, Running, STUBBORN, Scene, children_of, eventually, is_alive, send};

/// Starts zklock with a child of the caller's, which starts a daemon when `gate` is written to.
fn start_beside_a_stranger(scene: &Scene, job: &str) -> Running {
    let stranger = "mkfifo gate; (read -r _ <gate; setsid sleep 120 & echo $! >daemon) & echo $! >starter";
    scene.shell(&format!("{stranger}; exec zklock run -p $LOCK -c \"$JOB\"")).env("JOB", job).start()
}

fn start_the_daemon(scene: &Scene, run: &Running) -> u32 {
    let starter = scene.await_pid("starter");
    scene.write("gate", "\n");
    let daemon = scene.await_pid("daemon");
    eventually("zklock has adopted the daemon", || !is_alive(starter) && children_of(run.pid()).contains(&daemon));
    daemon
}

#[test]
fn a_strangers_daemon_outlives_a_run_that_never_started() {
    let scene = Scene::default();
    let _holder = scene.hold("");
    let run = start_beside_a_stranger(&scene, "true");
    scene.await_listed(&run);
    let (daemon, ours) = (start_the_daemon(&scene, &run), children_of(run.guard()));
    run.signal(harness::Signal::SIGTERM);
    run.finish();
    eventually("the command's process has gone", || !ours.iter().copied().any(is_alive));
    assert!(is_alive(daemon));
    send(daemon, SIGKILL);
}

#[test]
fn a_strangers_daemon_outlives_a_job_whose_guard_was_killed() {
    let scene = Scene::default();
    let run = start_beside_a_stranger(&scene, &format!("{ALONE}; {STUBBORN}"));
    scene.await_file("stubborn");
    let daemon = start_the_daemon(&scene, &run);
    eventually("the starter is reaped", || !children_of(run.pid()).contains(&scene.await_pid("starter")));
    send(run.guard(), SIGKILL);
    run.finish().refuses(75, "guard was killed");
    scene.run("-n", ALONE).finish().exits(0);
    scene.assert_no_overlap();
    assert!(is_alive(daemon));
    send(daemon, SIGKILL);
}

#[test]
#[ignore = "needs root"]
fn pid_1_reaps_the_orphans_of_others_while_it_waits_and_while_it_holds_as_root() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let job = "touch started; exec sleep 120";
    let container =
        scene.shell(&format!("exec unshare --kill-child -pf --mount-proc zklock run -p $LOCK -c '{job}'")).start();
    eventually("it waits", || scene.list().len() == 2);
    let zklock = children_of(container.pid())[0];
    let leave_an_orphan = || {
        scene.shell(&format!("nsenter -t {zklock} -p sh -c 'sleep 0.1 &'")).finish().exits(0);
        eventually("only the guard is left", || children_of(zklock).len() == 1);
    };
    leave_an_orphan();
    holder.release();
    scene.await_file("started");
    leave_an_orphan();
}

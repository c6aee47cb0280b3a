//! A job whose leftovers a signal stopped is no success, though its command exited 0.

use harness::Signal::{self, *};
use harness::{Launch, Running, Scene, eventually, is_alive, send};

fn start(scene: &Scene, job: &str) -> Running {
    let script = "exec env --default-signal zklock run -p $LOCK --once migration -c \"$JOB\"";
    scene.shell(script).env("JOB", job).start()
}

fn await_leftovers(run: &Running) {
    eventually("the worker is waited for", || run.stderr_so_far().contains("keeping the lock"));
}

#[track_caller]
fn assert_failed(scene: &Scene, run: Running, signal: Signal) {
    run.finish().dies_of(signal);
    let history = scene.zklock("history $LOCK --json").finish().json();
    assert_eq!((&history[0]["outcome"], &history[0]["exit_code"]), (&"failed".into(), &(128 + signal as i32).into()));
    scene.zklock("check $LOCK --max-age 1h").finish().exits(2);
    start(scene, "echo again").finish().exits(0).printing("again\n");
}

#[test]
fn a_signal_to_zklock_while_leftovers_run() {
    for signal in [SIGTERM, SIGHUP, SIGINT, SIGQUIT] {
        let scene = Scene::default();
        let run = start(&scene, "sleep 120 & true");
        await_leftovers(&run);
        run.signal(signal);
        assert_failed(&scene, run, signal);
    }
}

#[test]
fn a_signal_to_the_group_that_ends_the_leftovers_before_zklock_can_pass_it_on() {
    let scene = Scene::default();
    let run = start(&scene, "sleep 120 & echo $! >worker");
    await_leftovers(&run);
    run.signal(SIGSTOP);
    run.signal_group(SIGTERM);
    eventually("the guard has reaped the worker", || harness::children_of(run.guard()).is_empty());
    run.signal(SIGCONT);
    assert_failed(&scene, run, SIGTERM);
}

#[test]
fn a_command_that_answers_term_with_0_but_leaves_work() {
    let scene = Scene::default();
    let run = start(&scene, "trap 'exit 0' TERM; sleep 120 & echo $! >worker; wait");
    let worker = scene.await_pid("worker");
    run.signal(SIGTERM);
    assert_failed(&scene, run, SIGTERM);
    assert!(!is_alive(worker));
}

#[test]
fn a_signal_that_the_command_took_as_an_event_spoils_nothing() {
    let scene = Scene::default();
    let run = start(&scene, "trap 'exit 0' HUP; sleep 120 & echo $! >worker; wait");
    let worker = scene.await_pid("worker");
    run.signal(SIGHUP);
    await_leftovers(&run);
    send(worker, SIGKILL);
    run.finish().exits(0);
}

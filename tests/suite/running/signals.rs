//! Signals reach the job once, and the lock outlasts the job.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use harness::Signal::*;
use harness::{ALONE, Launch, STUBBORN, Scene, Stopwatch, before_expiry, eventually, is_alive, step};

/// Waits in a way that lets a trap run at once, and leaves no child behind.
const IDLE: &str = "mkfifo idle; exec 8<>idle; touch ready; while :; do read -r _ <&8; done";

#[test]
fn zklock_dies_of_the_signal_that_killed_the_job() {
    let scene = Scene::default();
    scene.run("", "kill -KILL $$").finish().dies_of(SIGKILL).quietly();
    scene.run("", "kill -PIPE $$").finish().dies_of(SIGPIPE).quietly();
    assert_eq!(scene.run("", "kill -40 $$").finish().status.signal(), Some(40));
    assert!(!scene.run("", "ulimit -c 0; kill -SEGV $$").finish().dies_of(SIGSEGV).status.core_dumped());
    scene.assert_no_nodes();
}

#[test]
fn term_arrives_once_and_the_next_holder_waits_for_the_clean_up() {
    let scene = Scene::default();
    let first =
        scene.run("", &format!("trap 'echo term >>log; sleep 2; echo clean >>log; exit 5' TERM; {IDLE}")).start();
    scene.await_file("ready");
    let second = scene.run("", "echo next >>log").start();
    scene.await_listed(&second);
    first.signal(SIGTERM);
    first.finish().exits(5).quietly();
    second.finish().exits(0);
    assert_eq!(scene.read("log"), "term\nclean\nnext\n");
}

#[test]
fn each_signal_is_forwarded_once() {
    let (scene, names) = (Scene::default(), ["HUP", "QUIT", "INT", "USR1", "USR2", "ALRM", "WINCH", "TERM"]);
    let traps = format!("for s in {}; do trap \"echo $s >>log\" $s; done", names.join(" "));
    // A shell without job control starts background commands, such as a CI's, with INT and QUIT ignored.
    let run = scene
        .command("env")
        .args(["--default-signal", "zklock", "run", "-p", &scene.path, "-c"])
        .arg(format!("{traps}; {IDLE}"))
        .start();
    scene.await_file("ready");
    for (sent, name) in names.iter().enumerate() {
        run.signal(format!("SIG{name}").parse().unwrap());
        eventually("it arrives", || scene.read("log").lines().count() > sent);
    }
    assert_eq!(scene.read("log"), names.join("\n") + "\n");
    assert!(run.is_running());
}

#[test]
fn under_nohup_hup_harms_neither_holder_nor_waiter() {
    let scene = Scene::default();
    let holder = scene.shell(&format!("exec nohup zklock run -p $LOCK -c \"trap 'exit 7' USR1; {IDLE}\"")).start();
    scene.await_file("ready");
    let waiter = scene.shell("exec nohup zklock run -p $LOCK true").start();
    scene.await_listed(&waiter);
    waiter.signal(SIGHUP);
    holder.signal(SIGHUP);
    holder.signal(SIGUSR1);
    holder.finish().exits(7);
    waiter.finish().exits(0);
}

#[test]
fn the_job_inherits_the_mask_and_the_ignored_signals() {
    let scene = Scene::default();
    for setting in ["--default-signal", "--ignore-signal=PIPE,CHLD,HUP --block-signal=USR1,TERM"] {
        let show = |wrapper| {
            scene.shell(&format!("env {setting} {wrapper} grep -E 'Sig(Blk|Ign)' /proc/self/status")).finish()
        };
        show("zklock run -p $LOCK").exits(0).printing(&show("").stdout);
    }
}

#[test]
fn a_signalled_waiter_leaves_at_once() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let waiter = scene.enqueue("");
    waiter.process.signal(SIGWINCH);
    let stopwatch = Stopwatch::start();
    waiter.process.signal(SIGTERM);
    waiter.process.finish().dies_of(SIGTERM).quietly();
    stopwatch.assert_under(Duration::from_secs(1), "leaving");
    holder.release();
    before_expiry("no node is left", || scene.nodes().children(&scene.path).is_empty());
}

#[test]
fn term_at_the_moment_of_winning_leaves_no_job_and_no_node() {
    let (scene, mut random) = (Scene::default(), fastrand::Rng::with_seed(200));
    scene.nodes().put(&scene.path, b"");
    for round in 0..200 {
        let rival = scene.nodes().create(
            &format!("{}/lock-", scene.path),
            b"",
            zookeeper_client::CreateMode::EphemeralSequential,
        );
        let waiter = scene.run("", &format!("{ALONE}; exec sleep 120")).start();
        eventually("it waits", || scene.nodes().children(&scene.path).len() == 4);
        let job = harness::children_of(waiter.guard());
        scene.nodes().delete(&rival);
        // The spread of moments is the subject here.
        std::thread::sleep(Duration::from_micros(random.u64(..4000)));
        waiter.signal(SIGTERM);
        waiter.finish().dies_of(SIGTERM);
        assert!(!job.into_iter().any(is_alive), "round {round} left its job");
        before_expiry("no node is left", || scene.nodes().children(&scene.path).is_empty());
    }
    scene.run("", ALONE).finish().exits(0);
    scene.assert_no_overlap();
}

#[test]
fn max_runtime_sends_term_and_then_kill() {
    let scene = Scene::default();
    scene
        .run("--max-runtime 3s --kill-after 1h", "trap 'touch termed; exit 0' TERM; sleep 120 & wait")
        .finish()
        .refuses(124, "--max-runtime");
    assert!(scene.has("termed"));

    let stubborn = scene.run("--max-runtime 3s --kill-after 0.5", &format!("{ALONE}; {STUBBORN}")).finish().exits(124);
    assert!(stubborn.took >= Duration::from_millis(3500));
    scene.run("-n", ALONE).finish().exits(0);
    scene.assert_no_overlap();
}

#[test]
fn max_runtime_counts_from_the_jobs_start() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let waiter = scene.run("-v --max-runtime 4s", "true").start_until(step::WAITING);
    harness::throughout(Duration::from_millis(4200), "it waits", || waiter.is_running());
    holder.release();
    waiter.finish().exits(0);
}

#[test]
fn the_guard_does_not_look_like_zklock() {
    let scene = Scene::default();
    let holder = scene.hold("--note visible");
    let command_line = std::fs::read_to_string(format!("/proc/{}/cmdline", holder.process.guard())).unwrap();
    assert_eq!(command_line.trim_end_matches('\0'), "lease-guard");
}

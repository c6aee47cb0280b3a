//! Runs inside a reservation.

use std::time::Duration;

use harness::Signal::{SIGKILL, SIGSTOP};
use harness::{ALONE, Launch, Running, SHORT_SESSION, STUBBORN, Scene, Stopwatch, scene_with_link, step, throughout};

use super::{is_free, release, reserve};
use crate::kinds::stage::{Stage, scripted};

/// Ends a reservation in some way under a stubborn job while another run waits, and expects no overlap.
fn succeed(scene: &Scene, options: &str, end: impl FnOnce(&Running)) -> Running {
    reserve(scene, "--ttl 1h");
    let inside = scene.run(&format!("--owner a --kill-after 1 {options}"), &format!("{ALONE}; {STUBBORN}")).start();
    scene.await_file("stubborn");
    let next = scene.run("-v", ALONE).start_until(step::WAITING);
    end(&inside);
    next.finish().exits(0);
    scene.assert_no_overlap();
    inside
}

#[test]
fn the_job_is_dead_before_the_lock_passes_on_however_the_reservation_ends() {
    for end in ["release $LOCK --owner a", "break $LOCK", "acquire $LOCK --owner a --ttl 1"] {
        let scene = Scene::default();
        let inside = succeed(&scene, "", |_| _ = scene.zklock(end).finish().exits(0));
        inside.finish().refuses(75, "reservation 'a' has expired, or was released or broken");
    }
}

#[test]
fn the_job_can_renew_the_reservation_that_it_is_inside() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1h");
    scene.run("--owner a", "zklock acquire $LOCK --owner a --ttl never").finish().exits(0).printing("a\n");
    assert_eq!(scene.rows("owner expires_at"), ["a null"]);
}

#[test]
fn the_job_is_dead_first_if_its_zklock_is_killed_stopped_or_cut_off() {
    let scene = Scene::default();
    succeed(&scene, "", |inside| {
        let stopwatch = Stopwatch::start();
        inside.signal(SIGKILL);
        release(&scene, "a").exits(0);
        scene.zklock("status $LOCK -w 50").finish().exits(0);
        stopwatch.assert_under(Duration::from_secs(2), "the takeover");
    });
    let scene = Scene::default();
    succeed(&scene, SHORT_SESSION, |inside| {
        inside.signal(SIGSTOP);
        release(&scene, "a").exits(0);
    });
    let (scene, link, via) = scene_with_link();
    succeed(&scene, &format!("{SHORT_SESSION} {via}"), |_| {
        link.silence();
        reserve(&scene, "--ttl 1");
    });
}

#[test]
fn the_job_is_stopped_at_the_expiry_though_nobody_waits() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1h");
    let inside = scene.hold("--owner a");
    reserve(&scene, "--ttl 2h");
    throughout(Duration::from_millis(500), "a renewal does no harm", || inside.process.is_running());
    reserve(&scene, "--ttl 1");
    inside.process.finish().refuses(75, "has expired");
    assert!(is_free(&scene));
}

#[test]
fn runs_inside_take_turns_and_keep_one_place() {
    let scene = Scene::default();
    reserve(&scene, "--limit 2 --ttl 1h");
    let (first, second) = (scene.hold("--limit 2 --owner a"), scene.block("--limit 2 --owner a"));
    assert!(scene.admits("--limit 2") && !second.has_started());
    first.release();
    second.await_start();
    let third = scene.block("--limit 2 --owner a");
    release(&scene, "a").exits(0);
    third.process.finish().exits(75).saying("the job did not run");
    second.process.finish().exits(75);
}

#[test]
fn the_option_needs_a_reservation_and_the_variable_does_not() {
    let scene = Scene::default();
    scene.run("--owner a", ": >ran").finish().refuses(75, "'a' holds no reservation");
    let with_variable = |owner| scene.run("-n", "echo ran").env("ZKLOCK_OWNER", owner).finish();
    with_variable("a").exits(0).printing("ran\n");
    reserve(&scene, "--ttl 1h");
    with_variable("a").exits(0).printing("ran\n");
    with_variable("b").exits(1);
    scene.run("--owner b", ": >ran").finish().exits(75);
    scene.run("--owner a -p $LOCK-other", "echo ran").finish().exits(0).printing("ran\n");
    assert!(!scene.has("ran") && !is_free(&scene));
}

#[test]
fn tokens_rise_before_inside_and_after() {
    let scene = Scene::default();
    let token =
        |options| scene.run(options, "echo $ZKLOCK_TOKEN").finish().exits(0).stdout.trim().parse::<u64>().unwrap();
    let before = token("");
    reserve(&scene, "--ttl 1h");
    let inside = [token("--owner a"), token("--owner a")];
    release(&scene, "a").exits(0);
    assert!([before, inside[0], inside[1], token("")].is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn a_run_nested_in_such_a_job_waits_for_nobody() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1h");
    let nested = "$(command -v zklock) run -n -z $ZKLOCK_SERVERS -p $LOCK echo ran";
    let script = format!("env -i {nested} && ZKLOCK_OWNER=a {nested}");
    scene.run("--owner a", &script).finish().exits(0).quietly().printing("ran\nran\n");
}

#[test]
fn a_run_inside_does_not_wait_for_a_run_that_waits_for_the_reservation() {
    let scene = scripted();
    reserve(&scene, "--ttl never");
    let _both = scene.block("-p $LOCK-b");
    scene.run("--owner a -p $LOCK-b", "true").finish().refuses(1, "deadlock");
}

//! Nested runs that would wait for ever, and those that only look so.

use std::time::Duration;

use harness::{Launch, Running, Scene, step, throughout};

use super::stage::{Stage, scripted};

/// Starts a job that holds `$LOCK-HELD`, and asks for `$LOCK-WANTED` once the file `go-HELD` exists.
fn holder(scene: &Scene, launcher: &str, options: &str, held: &str, wanted: &str) -> Running {
    let nested = format!("$(command -v zklock) run -v -z $ZKLOCK_SERVERS -E 9 {options} -p $LOCK-{wanted} true");
    let job = format!("touch in-{held}; sh await go-{held}; {launcher} {nested}; exit");
    let run = scene.zklock(&format!("run {options} -p $LOCK-{held} sh -c")).arg(job).start();
    scene.await_file(&format!("in-{held}"));
    run
}

fn two_jobs_ask_for_each_other_s_lock(launcher: &str, options: &str) {
    let scene = scripted();
    let (first, second) = (holder(&scene, launcher, options, "a", "b"), holder(&scene, launcher, options, "b", "a"));
    scene.touch("go-a");
    first.await_step(step::WAITING);
    scene.touch("go-b");
    let refused = second.finish().exits(9);
    first.finish().exits(0);
    refused.saying("busy: deadlock").saying("lock-a, held by touch (").saying("lock-b, held by touch (");
}

#[test]
fn of_two_jobs_that_ask_for_each_other_s_lock_one_gives_way() {
    for options in ["", "--limit 1", "--layout sequence", "--layout sibling"] {
        two_jobs_ask_for_each_other_s_lock("", options);
    }
}

#[test]
fn that_cycle_is_found_from_an_empty_environment_too() {
    two_jobs_ask_for_each_other_s_lock("env -i", "");
}

#[test]
fn a_cycle_of_three_jobs_is_found() {
    let scene = scripted();
    let runs = [("a", "b"), ("b", "c"), ("c", "a")].map(|(held, wanted)| holder(&scene, "", "", held, wanted));
    ["go-a", "go-b", "go-c"].iter().for_each(|file| scene.touch(file));
    let said: String = runs.map(|run| run.finish().stderr).concat();
    let cycle = said.lines().find(|line| line.contains("deadlock")).expect("one names the cycle");
    assert!(["lock-a, held", "lock-b, held", "lock-c, held"].iter().all(|link| cycle.contains(link)), "{cycle}");
}

#[test]
fn a_run_behind_a_contender_that_waits_for_the_job_gives_way() {
    for launcher in ["", "exec env -i"] {
        let scene = scripted();
        let outer = holder(&scene, launcher, "", "a", "b");
        let both = scene.zklock("run -v -p $LOCK-b -p $LOCK-a true").start_until(step::WAITING);
        scene.touch("go-a");
        outer.finish().exits(9).saying("deadlock").saying(&format!("pid {}), which waits for", both.pid()));
        both.finish().exits(0);
    }
}

#[test]
fn a_wait_that_will_end_is_no_cycle() {
    let scene = scripted();
    scene.write("job", "touch in; sh await end");
    let other = scene.zklock("run -p $LOCK-b sh job").start();
    scene.await_file("in");
    let outer = holder(&scene, "", "", "a", "b");
    let behind = scene.zklock("run -v -p $LOCK-a true").start_until(step::WAITING);
    scene.touch("go-a");
    outer.await_step(step::WAITING);
    throughout(Duration::from_millis(500), "it waits", || outer.is_running());
    scene.touch("end");
    [other, outer, behind].into_iter().for_each(|run| drop(run.finish().exits(0)));
}

#[test]
fn a_semaphore_with_one_holder_that_can_finish_is_no_cycle() {
    let scene = scripted();
    scene.write("job", "touch in; sh await end");
    let other = scene.zklock("run --limit 2 -p $LOCK-a -p $LOCK-b sh job").start();
    scene.await_file("in");
    let runs = [("a", "b"), ("b", "a")].map(|(held, wanted)| holder(&scene, "", "--limit 2", held, wanted));
    ["go-a", "go-b"].iter().for_each(|file| scene.touch(file));
    runs.iter().for_each(|run| run.await_step(step::WAITING));
    throughout(Duration::from_millis(500), "both wait", || runs.iter().all(Running::is_running));
    scene.touch("end");
    runs.into_iter().chain([other]).for_each(|run| drop(run.finish().exits(0)));
}

#[test]
fn a_nested_run_does_not_wait_for_its_own_jobs_key() {
    let scene = Scene::default();
    let outcome = scene.run("-s --once k", "zklock run -s -p $LOCK --once k true").finish();
    outcome.refuses(1, "busy: deadlock").saying("lock.runs/key-k, held by");
}

#[test]
fn of_two_jobs_that_ask_for_each_other_s_key_one_goes_on() {
    let scene = scripted();
    let runs = [("a", "b"), ("b", "a")].map(|(held, wanted)| holder(&scene, "", "--once k", held, wanted));
    ["go-a", "go-b"].iter().for_each(|file| scene.touch(file));
    let mut outcomes = runs.map(Running::finish);
    outcomes.sort_by_key(|outcome| outcome.status.code());
    let [went_on, gave_way] = outcomes;
    went_on.exits(0);
    gave_way.exits(9).saying("busy: deadlock").saying("lock-a.runs/key-k, held").saying("lock-b.runs/key-k, held");
}

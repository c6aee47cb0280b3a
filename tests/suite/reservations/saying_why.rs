//! What a run says of its wait in a CI log, and its silence under cron.

use harness::{Launch, Scene};

use super::{release, reserve};

#[test]
fn in_ci_a_run_says_that_it_is_busy_and_with_whom() {
    let scene = Scene::default();
    scene.zklock("acquire $LOCK --ttl never --owner freeze --note").arg("month\x1b[2J end").finish().exits(0);
    for command in ["run -n -p $LOCK true", "acquire $LOCK -n --ttl 1h"] {
        scene.zklock(command).finish().exits(1).quietly();
        let outcome = scene.zklock(command).env("CI", "true").finish().refuses(1, "busy: 1 ahead for ");
        outcome.saying(&scene.path).saying("held by reservation 'freeze' (").saying(r"no end; month\u{1b}[2J end");
    }
    scene.run("-n -q", "true").env("CI", "true").finish().exits(1).quietly();
}

#[test]
fn a_log_gets_a_line_again_only_when_the_holder_changes() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1h");
    let (second, quitter) = (scene.enqueue("--note second"), scene.enqueue(""));
    let waiter = scene.run("", "true").env("CI", "true").start_until("waiting: 3 ahead");
    reserve(&scene, "--ttl 2h");
    drop(quitter);
    release(&scene, "a").exits(0);
    waiter.await_step(": second");
    second.release();
    let said = waiter.finish().exits(0).stderr;
    assert!(said.lines().count() == 2 && !said.contains(['\r', '\x1b']), "{said}");
}

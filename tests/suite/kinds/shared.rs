//! `--shared`.

use harness::{Launch, Scene, Signal, step};

use super::stage::Stage;

#[test]
fn readers_hold_together() {
    let scene = Scene::default();
    let _readers = [(); 3].map(|()| scene.hold("-s"));
    assert_eq!(scene.rows("state mode"), ["holding shared"; 3]);
}

#[test]
fn a_writer_a_reader_and_a_writer_run_in_that_order() {
    let scene = Scene::default();
    let (first, reader, second) = (scene.hold("-x"), scene.block("-s"), scene.block("-x"));
    first.release();
    reader.await_start();
    assert!(!second.has_started());
    reader.release();
    second.release();
}

#[test]
fn a_waiting_writer_is_not_overtaken() {
    let scene = Scene::default();
    let (_reader, writer) = (scene.hold("-s"), scene.block("-x"));
    assert!(!scene.admits("-s"));
    let late_reader = scene.block("-s");
    writer.process.signal(Signal::SIGTERM);
    late_reader.release();
}

#[test]
fn a_writer_waits_for_every_reader() {
    let scene = Scene::default();
    let ([first, second], writer) = ([(); 2].map(|()| scene.hold("-s")), scene.block("-x"));
    second.release();
    writer.process.await_steps(step::WAITING, 2);
    assert!(!writer.has_started());
    first.release();
    writer.release();
}

#[test]
fn a_release_admits_all_readers_up_to_the_next_writer() {
    let scene = Scene::default();
    let (writer, waiters) = (scene.hold("-x"), ["-s", "-s", "-x", "-s"].map(|mode| scene.block(mode)));
    writer.release();
    waiters[..2].iter().for_each(|reader| reader.await_start());
    assert_eq!(scene.rows("state"), ["holding", "holding", "waiting", "waiting"]);
    assert!(!waiters[2].has_started() && !waiters[3].has_started());
}

#[test]
fn combinations_that_cannot_work_are_refused_with_the_reason() {
    let scene = Scene::default();
    for (options, reason) in [
        ("-s -x", "cannot be used with"),
        ("-s --limit 2", "cannot be used with"),
        ("-x --limit 2", "cannot be used with"),
        ("--limit 0", "1..=1000"),
        ("--limit 1001", "1..=1000"),
        ("--layout sequence -s", "--layout sequence has no way to mark --shared or --limit"),
        ("--layout sibling --limit 2", "--layout sibling has no way"),
        ("--layout single -s", "--layout single has no way"),
        ("--layout single -p $LOCK/below", "cannot lie below another --path"),
        ("--layout sibling -p /a_LOCK_b", "may not contain _lock_"),
        ("--layout sibling -p /a_lock", "or end in _lock"),
        ("--layout other", "universal, sequence, sibling, single"),
    ] {
        scene.run(options, "echo ran").finish().refuses(64, reason).printing("");
    }
}

//! Making, renewing, showing and ending a reservation.

use harness::{Launch, Op, Scene, Signal, before_expiry, scene_with_link, step};

use super::faults::MAKING;
use super::{is_free, release, reserve};
use crate::kinds::stage::Stage;

#[test]
fn a_reservation_outlives_its_command_and_ends_with_release() {
    let scene = Scene::default();
    assert!(is_free(&scene));
    scene.zklock("acquire $LOCK --ttl 1h --owner a").finish().exits(0).quietly().printing("a\n");
    assert!(!is_free(&scene) && !scene.admits("") && !scene.admits("-s") && scene.ephemerals().is_empty());
    let waiter = scene.block("");
    release(&scene, "b").refuses(75, "'b' holds no reservation");
    assert!(!waiter.has_started());
    release(&scene, "a").exits(0).quietly().printing("");
    waiter.release();
    release(&scene, "a").refuses(75, "not protected throughout");
    scene.assert_no_nodes();
}

#[test]
fn reservations_and_runs_are_served_in_one_order() {
    let scene = Scene::default();
    let first = scene.hold("");
    let second = scene.zklock("acquire -v $LOCK --ttl 1h --owner a").start_until(step::WAITING);
    let third = scene.block("");
    scene.zklock("acquire $LOCK --ttl 1h -n -E 9").finish().exits(9).quietly().printing("");
    first.release();
    second.finish().exits(0).printing("a\n");
    assert_eq!(scene.rows("state owner"), ["holding a", "waiting null"]);
    release(&scene, "a").exits(0);
    third.release();
}

#[test]
fn each_owner_that_is_made_up_is_another() {
    let scene = Scene::default();
    let acquire = || scene.zklock("acquire $LOCK --ttl 1h --limit 2 -n").env("ZKLOCK_OWNER", "").finish();
    let owners = [acquire().exits(0).stdout, acquire().exits(0).stdout];
    assert_ne!(owners[0], owners[1]);
    acquire().exits(1);
    // As it was printed, with its line end.
    scene.zklock("release $LOCK").env("ZKLOCK_OWNER", &owners[0]).finish().exits(0);
    assert_eq!(scene.rows("owner"), [owners[1].trim()]);
    assert!(scene.admits("--limit 2") && !scene.admits(""));
}

#[test]
fn shared_reservations_admit_readers_and_no_writer() {
    let scene = Scene::default();
    reserve(&scene, "-s --ttl 1h");
    reserve(&scene, "-s --ttl never --owner b");
    assert!(scene.admits("-s") && !scene.admits("-x"));
    scene.zklock("acquire $LOCK --ttl 1h --owner a").finish().refuses(78, "as shared");
}

#[test]
fn the_same_owner_renews_at_once_ahead_of_any_waiter() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 1h --note first");
    let (_waiter, before) = (scene.block(""), scene.rows("expires_at"));
    reserve(&scene, "--ttl 2h -n");
    assert!(scene.rows("expires_at")[0] > before[0]);
    reserve(&scene, "--ttl never");
    assert_eq!(scene.rows("state owner note expires_at"), ["holding a first null", "waiting null null null"]);
}

#[test]
fn an_owner_that_asks_twice_does_not_wait_for_itself() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let both = [(); 2].map(|()| scene.zklock("acquire -v $LOCK --ttl 1h --owner a").start_until(step::WAITING));
    holder.release();
    both.into_iter().for_each(|acquire| _ = acquire.finish().exits(0).printing("a\n"));
    before_expiry("one is left", || scene.rows("owner") == ["a"]);
}

#[test]
fn nor_does_it_wait_behind_another_owner() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let ask = |owner| scene.zklock("acquire -v $LOCK --ttl 1h --owner").arg(owner).start_until(step::WAITING);
    let [first, _other, second] = ["a", "b", "a"].map(ask);
    holder.release();
    [first, second].into_iter().for_each(|acquire| _ = acquire.finish().exits(0).printing("a\n"));
    before_expiry("the second has left", || scene.rows("state owner") == ["holding a", "waiting b"]);
}

#[test]
fn an_owner_with_two_places_renews_and_releases_both() {
    let (scene, link, via) = scene_with_link();
    let swap = link.hold_back(Op::Multi, MAKING);
    let slow = scene.zklock(&format!("acquire $LOCK {via} --limit 2 --ttl 1h --owner a")).start();
    swap.await_held();
    reserve(&scene, "--limit 2 --ttl 1h");
    swap.release();
    slow.finish().exits(0);
    reserve(&scene, "--limit 2 --ttl never");
    assert_eq!(scene.rows("owner expires_at"), ["a null", "a null"]);
    release(&scene, "a").exits(0);
    scene.assert_no_nodes();
}

#[test]
fn an_acquire_that_dies_while_it_waits_leaves_nothing() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let scene = Scene::default();
        let holder = scene.hold("");
        let acquire = scene.zklock("acquire -v $LOCK --ttl never").start_until(step::WAITING);
        acquire.signal(signal);
        acquire.finish().dies_of(signal).printing("");
        holder.release();
        before_expiry("no node is left", || scene.nodes().children(&scene.path).is_empty());
    }
}

#[test]
fn nothing_is_reserved_if_the_owner_cannot_be_printed() {
    let scene = Scene::default();
    // The second is a pipe whose reader has gone.
    for stdout in [">/dev/full", "3<>pipe >pipe 3<&-"] {
        let script = format!("rm -f pipe; mkfifo pipe; zklock acquire $LOCK --ttl never {stdout}");
        scene.shell(&script).finish().refuses(71, "stdout");
        before_expiry("it is free", || is_free(&scene));
    }
}

#[test]
fn break_ends_a_reservation() {
    let scene = Scene::default();
    reserve(&scene, "--ttl never");
    assert!(scene.zklock("break $LOCK").finish().exits(0).stdout.starts_with("ended reservation 'a'"));
    release(&scene, "a").exits(75);
    scene.assert_no_nodes();
}

#[test]
fn list_and_status_show_the_owner_the_note_and_the_time_left() {
    let (scene, owner) = (Scene::default(), "$(x) \"é\" 'p' \\ 日本");
    scene
        .zklock("acquire $LOCK --ttl 90m --note why --owner")
        .arg(owner)
        .finish()
        .exits(0)
        .printing(&format!("{owner}\n"));
    for (command, status) in [("list", 0), ("status", 1)] {
        let table = scene.zklock(&format!("{command} $LOCK")).finish().exits(status).stdout;
        assert!([" reserved ", owner, " 1h 2", "m left; why"].iter().all(|part| table.contains(part)), "{table}");
        let json = scene.zklock(&format!("{command} $LOCK --json")).finish().exits(status).stdout;
        let rows: serde_json::Value = serde_json::from_str(&json).unwrap();
        let time = |key: &str| rows[0][key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert_eq!(
            (rows[0]["owner"].as_str(), time("expires_at").duration_since(time("held_since")).as_mins()),
            (Some(owner), 90)
        );
    }
}

#[test]
fn status_waits_for_the_whole_queue_without_joining_it() {
    let scene = Scene::default();
    scene.zklock("status $LOCK --json").finish().exits(0).printing("[]\n");
    let (holder, next) = (scene.hold(""), scene.enqueue(""));
    assert!(scene.zklock("status $LOCK -w 0.2").finish().exits(1).stdout.contains(&holder.process.pid().to_string()));
    let status = scene.zklock("status -v $LOCK -w 1m").start_until(step::CONNECTED);
    holder.release();
    next.await_start();
    assert!(status.is_running() && scene.list().len() == 1);
    next.release();
    status.finish().exits(0).printing(&format!("{} is free\n", scene.path));
}

#[test]
fn bad_input_is_refused_and_reserves_nothing() {
    let scene = Scene::default();
    let cases = [
        ("acquire $LOCK", "--ttl"),
        ("acquire $LOCK --ttl 0", "at least 1s"),
        ("acquire $LOCK --ttl soon", "or never"),
        (&format!("acquire $LOCK --ttl 1h --owner {}", "x".repeat(257)), "at most 256 bytes"),
        ("acquire $LOCK --ttl 1h --owner a\x1bb", "control characters"),
        ("acquire $LOCK --ttl 1h --layout sequence", "only universal"),
        ("run -p $LOCK --owner a --layout single true", "only universal"),
        ("run -p $LOCK zklock acquire $LOCK --ttl 1h", "would never end"),
        ("release $LOCK", "--owner or ZKLOCK_OWNER"),
    ];
    for (command, cause) in cases {
        scene.zklock(command).finish().refuses(64, cause).printing("");
    }
    scene.zklock("acquire $LOCK --ttl 1h").env("ZKLOCK_OWNER", "a\nb").finish().refuses(78, "ZKLOCK_OWNER");
    assert!(is_free(&scene));
}

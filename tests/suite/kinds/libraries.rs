//! Real Curator and real kazoo on the same path, with no option set on either side.

use std::time::Duration;

use harness::{Launch, Scene, eventually, throughout};

use super::foreign::Foreign;
use super::stage::Stage;

pub const LOCKS: [&str; 6] =
    ["curator-mutex", "curator-write", "curator-read", "kazoo-lock", "kazoo-write", "kazoo-read"];

/// Each pairing of a library's lock and a mode of ours.
fn pairings() -> impl Iterator<Item = (&'static str, &'static str)> {
    LOCKS.into_iter().flat_map(|theirs| ["-x", "-s", "--limit=2"].map(|ours| (theirs, ours)))
}

/// Whether theirs gets in while ours holds. Plain kazoo `Lock` ignores readers, its own too.
pub fn joins(theirs: &str, ours: &str) -> bool {
    ours == "-s" && (theirs.ends_with("read") || theirs == "kazoo-lock")
}

#[test]
fn zklock_waits_for_them_unless_both_read() {
    for (theirs, ours) in pairings() {
        let scene = Scene::default();
        let holder = Foreign::hold(&scene, theirs);
        let both_read = ours == "-s" && theirs.ends_with("read");
        scene.run(&format!("-n {ours}"), "true").finish().exits(if both_read { 0 } else { 1 }).quietly();
        let contender = if both_read { scene.hold(ours) } else { scene.block(ours) };
        holder.finish();
        contender.release();
    }
}

#[test]
fn they_wait_for_zklock_unless_they_ignore_readers() {
    for (theirs, ours) in pairings() {
        let scene = Scene::default();
        let holder = scene.hold(ours);
        assert_eq!(Foreign::gets(&scene, theirs), joins(theirs, ours), "{theirs} after {ours}");
        let contender = Foreign::contend(&scene, theirs);
        eventually("it has queued", || scene.nodes().children(&scene.path).iter().any(|name| !name.starts_with('z')));
        holder.release();
        contender.finish();
    }
}

#[test]
fn a_reader_does_not_overtake_the_waiting_writer_of_another_library() {
    for (reader, writer) in [("curator-read", "curator-write"), ("kazoo-read", "kazoo-write")] {
        let scene = Scene::default();
        let (holder, waiter) = (scene.hold("-s"), scene.block("-x"));
        assert!(!Foreign::gets(&scene, reader), "{reader}");
        holder.release();
        waiter.release();

        let (_holder, _waiter) = (scene.hold("-s"), Foreign::contend(&scene, writer));
        eventually("it has queued", || scene.list().len() == 2);
        assert!(!scene.admits("-s"), "{writer}");
    }
}

#[test]
fn the_recipe_that_ships_with_zookeeper_excludes_every_kind_in_both_orders() {
    for ours in ["-x", "-s", "--limit=2"] {
        let scene = Scene::default();
        let holder = scene.hold(ours);
        let recipe = Foreign::contend(&scene, "recipe");
        eventually("it has queued", || scene.list().len() == 2);
        throughout(Duration::from_millis(300), "it waits", || !recipe.has_started());
        holder.release();
        recipe.await_start();
        let waiter = scene.block(ours);
        recipe.finish();
        waiter.release();
    }
}

#[test]
fn markers_do_not_hold_them_up() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    for marker in ["z1000abcd0000.held__9999999999", "z1000abcd0000.stop__9999999999"] {
        scene.nodes().create(&format!("{}/{marker}", scene.path), b"", zookeeper_client::CreateMode::Ephemeral);
    }
    assert!(LOCKS.iter().chain(&["sequence"]).all(|lock| Foreign::gets(&scene, lock)) && scene.admits(""));
}

#[test]
fn list_shows_them_in_order() {
    let scene = Scene::default();
    let _holder = scene.hold("");
    for (ahead, lock) in LOCKS.iter().enumerate() {
        Foreign::contend(&scene, lock);
        eventually("it has queued", || scene.list().len() == ahead + 2);
    }
    let (curator, kazoo) = ("waiting curator exclusive", "waiting kazoo exclusive");
    let rows =
        ["holding zklock exclusive", curator, curator, "waiting curator shared", kazoo, kazoo, "waiting kazoo shared"];
    assert_eq!(scene.rows("state client mode"), rows);
    assert!(scene.rows("host")[1].parse::<std::net::IpAddr>().is_ok(), "Curator stores its address");
    let table = scene.zklock("list $LOCK").finish().exits(0).stdout;
    assert_eq!((table.matches("(curator)").count(), table.matches("(kazoo)").count()), (3, 3), "{table}");
}

/// The manual warns of this, and the crowd test allows for it.
#[test]
fn the_libraries_do_not_exclude_each_other() {
    let kinds = ["curator-mutex", "curator-write", "kazoo-lock"];
    for holder in kinds {
        let scene = Scene::default();
        let _holder = Foreign::hold(&scene, holder);
        assert_eq!(kinds.map(|other| Foreign::gets(&scene, other)), kinds.map(|other| other != holder), "{holder}");
    }
}

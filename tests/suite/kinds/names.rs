//! Which nodes a run makes, and which it takes for contenders.

use harness::{Launch, Scene, eventually};
use zookeeper_client::CreateMode;

use super::stage::Stage;

/// The scene's ephemeral nodes, with `ID` for the holder's session.
fn nodes_of_holder(options: &str) -> Vec<String> {
    let scene = Scene::default();
    let holder = scene.hold(&format!("-v {options}"));
    let steps = holder.process.stderr_so_far();
    let session = steps.split_once("session ").unwrap().1.split_once(',').unwrap().0;
    scene.ephemerals().iter().map(|node| node.replace(session, "ID").replace("000000000", "#")).collect()
}

#[test]
fn the_nodes_are_named_as_the_manual_says() {
    assert_eq!(nodes_of_holder(""), ["/lock/zID-lock-#0", "/lock/zID__WRIT__#1", "/lock/zID__lock__#2"]);
    assert_eq!(nodes_of_holder("-s"), ["/lock/zIDs-lock-#0", "/lock/zIDs__READ__#1", "/lock/zIDs__rlock__#2"]);
    let limited = ["/lock/zIDn7-lock-#0", "/lock/zIDn7__WRIT__#1", "/lock/zIDn7__lock__#2"];
    assert_eq!(nodes_of_holder("--limit 7"), limited);
    assert_eq!(nodes_of_holder("--layout sequence"), ["/lock/lock_#0"]);
    assert_eq!(nodes_of_holder("--layout sibling"), ["/lock_lock_#0"]);
    assert_eq!(nodes_of_holder("--layout single"), ["/lock", "/zID.held__9999999999"]);
}

#[test]
fn a_node_describes_its_owner() {
    let scene = Scene::default();
    let holder = scene.hold("--layout single --note why");
    let owner: serde_json::Value = serde_json::from_slice(&scene.nodes().data(&scene.path)).unwrap();
    let keys: Vec<_> = owner.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        ["host", "kill_after_ms", "note", "pid", "process", "program", "session_timeout_ms", "user", "zklock"]
    );
    assert!(owner["zklock"] == 1 && owner["pid"] == holder.process.pid() && owner["program"] == "sh", "{owner}");
}

#[test]
fn a_path_and_one_below_it_are_independent() {
    for layout in ["universal", "sequence", "sibling"] {
        let scene = Scene::default();
        let _holder = scene.hold(&format!("--layout {layout}"));
        for path in [scene.root(), "$LOCK/backup"] {
            scene.zklock(&format!("run -n --layout {layout} -p {path} true")).finish().exits(0).quietly();
        }
    }
}

#[test]
fn a_lock_named_like_a_contender_does_not_block_its_parent() {
    let scene = Scene::default();
    let below = scene.zklock("run -p $LOCK/lock-0000000000 -p $LOCK/lock-1700000000 sleep 100").start();
    scene.await_listed(&below);
    assert!(["-x", "-s", "--limit 2", "--layout sequence"].iter().all(|options| scene.admits(options)));
    assert_eq!(scene.rows("path"), ["/lock/lock-0000000000", "/lock/lock-1700000000"]);
}

/// A restored backup can turn ephemeral nodes into such ones.
#[test]
fn persistent_nodes_are_no_contenders() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    let ours = ["z1000abcd0000-lock-", "z1000abcd0000__WRIT__", "z1000abcd0000__lock__", "z1000abcd0001n9-lock-"];
    for prefix in ["lock-", "lock_", "_c_0f8fad5b-d9cb-469f-a165-70867728950e-lock-"].iter().chain(&ours) {
        scene.nodes().create(&format!("{}/{prefix}", scene.path), b"", CreateMode::PersistentSequential);
    }
    assert_eq!(scene.rows("path"), [""; 0]);
    for options in ["-x", "-s", "--limit 2", "--layout sequence"] {
        scene.run(&format!("-n {options}"), "true").finish().exits(0).quietly();
    }
}

#[test]
fn a_persistent_node_does_not_hide_the_holder_before_it() {
    let scene = Scene::default();
    let _holder = scene.hold("");
    scene.nodes().create(&format!("{}/lock-", scene.path), b"", CreateMode::PersistentSequential);
    assert!(!scene.admits(""));
}

#[test]
fn a_persistent_node_of_kazoo_is_a_contender() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    let prefix = format!("{}/{}__lock__", scene.path, "5e".repeat(16));
    let node = scene.nodes().create(&prefix, b"", CreateMode::PersistentSequential);
    let waiter = scene.block("");
    assert_eq!(scene.rows("state client"), ["holding kazoo", "waiting zklock"]);
    scene.nodes().delete(&node);
    waiter.release();
}

/// From Curator 5.5, a writer that takes the read lock too gives that node its own number.
#[test]
fn two_nodes_with_one_number_are_both_waited_for() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    let create = |name, mode| scene.nodes().create(&format!("{}/{name}", scene.path), b"", mode);
    let write = create("a__WRIT__", CreateMode::EphemeralSequential);
    let read = create("b__READ__0000000000", CreateMode::Ephemeral);
    assert!(!scene.admits("-s"));
    scene.nodes().delete(&write);
    assert!(scene.admits("-s") && !scene.admits("-x"));
    scene.nodes().delete(&read);
    assert!(scene.admits("-x"));
}

#[test]
fn five_hundred_paths_used_once_leave_nothing() {
    let scene = Scene::default();
    for run in 0..25 {
        let paths: String = (0..20).map(|n| format!("-p $LOCK/{run}/{n} ")).collect();
        let layout = ["universal", "sequence", "sibling", "single"][run % 4];
        scene.zklock(&format!("run --layout {layout} {paths} true")).finish().exits(0).quietly();
    }
    eventually("the server has swept them all", || !scene.nodes().exists(scene.root()));
}

//! `list` among other programs' nodes.

use futures::executor::block_on;
use harness::{Launch, Scene};
use serde_json::json;
use zookeeper_client::{Acl, AuthId, CreateMode, Permission};

use super::{CURATOR, KAZOO, pick, queue_as};

fn close(scene: &Scene, node: &str) {
    let acl = [Acl::new(Permission::ALL, AuthId::new("digest", "someone:else"))];
    block_on(scene.nodes().client.set_acl(node, &acl, None)).unwrap();
}

#[test]
fn other_libraries_show_what_their_nodes_tell() {
    let scene = Scene::default();
    queue_as(&scene, CURATOR, "192.0.2.7");
    queue_as(&scene, KAZOO, "worker 3");
    queue_as(&scene, "lock_", "");
    let expected =
        ["holding curator 192.0.2.7 null null", "waiting kazoo null null worker 3", "waiting null null null null"];
    assert_eq!(pick(&scene.list(), "state client host pid note"), expected);
    let table = scene.zklock("list $LOCK").finish().stdout;
    assert!(table.contains("(curator)") && table.contains("(kazoo)"), "{table}");
}

#[test]
fn kafkas_and_hbases_nodes_are_no_locks() {
    let scene = Scene::default();
    let (nodes, root) = (scene.nodes(), scene.root());
    let persistent = [
        "kafka/brokers/ids",
        "kafka/brokers/topics/lock-1700000000/partitions/0/state",
        "kafka/config/changes/config_change_0000000001",
        "kafka/isr_change_notification/isr_change_0000000002",
        "kafka/config/topics/app_lock_0000000003",
        "hbase/rs",
        "hbase/table-lock/users",
        "hbase/backup-masters",
    ];
    persistent.iter().for_each(|node| nodes.put(&format!("{root}/{node}"), br#"{"version":1}"#));
    let ephemeral: [(&str, &[u8]); 6] = [
        ("kafka/controller", br#"{"version":1,"brokerid":1,"timestamp":"1700000000000"}"#),
        ("kafka/brokers/ids/1", br#"{"host":"kafka1","port":9092,"version":5}"#),
        ("hbase/master", b"\xff\0\0\0\x1amaster:16000PBUF\n\x14"),
        ("hbase/rs/rs1,16020,1700000000000", b"\xff\0PBUF"),
        ("hbase/backup-masters/m2,16000,1700000000000", b""),
        ("hbase/_c_0b1c6f3e-5d1a-4c7e-9a55-2f6c1d3e4b5a-latch-0000000000", b""),
    ];
    for (node, data) in ephemeral {
        nodes.create(&format!("{root}/{node}"), data, CreateMode::Ephemeral);
    }
    let below_a_lookalike = format!("{root}/kafka/brokers/topics/lock-1700000000/ours");
    let _holder = scene.hold(&format!("-p {below_a_lookalike}"));
    assert_eq!(pick(&scene.list(), "path"), [below_a_lookalike, scene.path.clone()]);
}

#[test]
fn anothers_ephemeral_node_is_a_single_lock_only_when_it_is_named() {
    let scene = Scene::default();
    scene.nodes().put(scene.root(), b"");
    scene.nodes().create(&scene.path, b"", CreateMode::Ephemeral);
    assert_eq!(pick(&scene.list(), "path"), [""; 0]);
    assert_eq!(
        pick(&scene.zklock("list $LOCK --json").finish().json(), "state layout client"),
        ["holding single null"]
    );
}

#[test]
fn escape_sequences_and_huge_or_binary_data_stay_harmless_text() {
    let (scene, hostile) = (Scene::default(), "\x1b[2J\x07\r\n\u{9b}31m\u{202e}\x7f");
    let ours = |host: &str| json!({"zklock": 1, "host": host, "user": hostile, "program": hostile, "note": hostile});
    queue_as(&scene, KAZOO, ours(hostile).to_string());
    queue_as(&scene, KAZOO, ours(&"\x7f".repeat(60_000)).to_string());
    queue_as(&scene, KAZOO, hostile);
    queue_as(&scene, CURATOR, (0..=255).cycle().take(1_000_000).collect::<Vec<u8>>());
    queue_as(&scene, CURATOR, "[".repeat(60_000));
    scene.nodes().create(&format!("{}\u{202e}_lock_", scene.path), b"", CreateMode::EphemeralSequential);

    for (form, lines) in [("", 7), ("--json", 6)] {
        let text = scene.zklock(&format!("list {} {form}", scene.root())).finish().exits(0).quietly().stdout;
        assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
        assert_eq!(text.lines().count(), lines);
        assert_eq!(text.lines().filter(|line| line.len() > 2000).count(), 1, "one long cell pads no other line");
    }
    assert_eq!(scene.list()[0]["host"], hostile);
}

#[test]
fn an_unreadable_subtree_is_reported_and_passed_over() {
    let scene = Scene::default();
    let (_holder, closed) = (scene.hold(""), format!("{}/closed", scene.root()));
    scene.nodes().put(&format!("{closed}/inner"), b"");
    close(&scene, &closed);
    let listed = scene.zklock(&format!("list --json {}", scene.root())).finish();
    assert_eq!(pick(&listed.refuses(0, &format!("passed over {closed}:")).json(), "path"), [scene.path.as_str()]);
    scene.zklock(&format!("list {closed}")).finish().refuses(77, &format!("an ACL denies access to {closed}"));
    scene.zklock(&format!("list {closed}/inner")).finish().exits(0).quietly();
}

#[test]
fn a_waiter_behind_an_unreadable_holder_is_not_shown_as_holding() {
    let scene = Scene::default();
    let holder = queue_as(&scene, CURATOR, "");
    queue_as(&scene, KAZOO, "");
    close(&scene, &holder);
    scene.zklock("list $LOCK --json").finish().refuses(0, &format!("passed over {holder}:")).printing("[]\n");
}

#[test]
fn a_word_that_ends_in_lock_is_a_contender_only_beside_others() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    for word in ["block-", "clock_"] {
        scene.nodes().create(&format!("{}/{word}", scene.path), b"", CreateMode::EphemeralSequential);
    }
    assert_eq!(pick(&scene.list(), "path"), [""; 0]);
    let _waiter = scene.enqueue("");
    assert_eq!(pick(&scene.list(), "state"), ["holding", "waiting", "waiting"]);
}

//! Reading many nodes: in batches, within a window, and one by one where the server hangs up on a batch.

use std::time::Duration;

use harness::{Launch, Op, Proxy, Scene, eventually, scene_with_link, throughout};
use zookeeper_client::{Acls, CreateMode};

use super::{KAZOO, pick};

const LEAVES: usize = 300;

/// Each tenth leaf is a lock with a holder and a waiter.
fn plant(scene: &Scene, name: &str) -> Vec<String> {
    scene.nodes().put(&scene.path, b"");
    let mut rows = vec![];
    for number in 0..LEAVES {
        let leaf = scene.nodes().create(&format!("{}/{name}{number:03}", scene.path), b"", CreateMode::Persistent);
        for state in ["holding", "waiting"].into_iter().filter(|_| number % 10 == 0) {
            let note = format!("{state}-{number}");
            scene.nodes().create(&format!("{leaf}/{KAZOO}"), note.as_bytes(), CreateMode::EphemeralSequential);
            rows.push(format!("{leaf} {state} {note}"));
        }
    }
    rows
}

fn listed(scene: &Scene, proxy: &Proxy) -> Vec<String> {
    let list = scene.zklock(&format!("list $LOCK --json -z {}", proxy.address())).finish();
    pick(&list.exits(0).quietly().json(), "path state note")
}

#[test]
fn a_request_covers_many_nodes() {
    let (scene, proxy, _) = scene_with_link();
    let rows = plant(&scene, "leaf");
    assert_eq!(listed(&scene, &proxy), rows);
    let requests = proxy.take_requests().len();
    assert!(requests < LEAVES / 15, "{requests}");
}

#[test]
fn the_walk_keeps_a_bounded_window_of_nodes_under_way() {
    let (scene, proxy, via) = scene_with_link();
    plant(&scene, "leaf");
    proxy.silence_before(Op::MultiRead, "/leaf");
    let list = scene.zklock(&format!("list $LOCK {via}")).start();
    let mut unanswered = 0;
    let mut count = || {
        let bytes: Vec<_> = proxy.take_requests().into_iter().flat_map(|request| request.bytes).collect();
        unanswered += String::from_utf8_lossy(&bytes).matches("/leaf").count();
        unanswered
    };
    eventually("a window of nodes is under way", || count() >= 128);
    throughout(Duration::from_secs(1), "no more than the window is under way", || count() == 128);
    proxy.resume();
    list.finish().exits(0);
}

/// As ZooKeeper 3.5 does.
#[test]
fn a_server_that_hangs_up_on_batches_is_asked_for_one_node_at_a_time() {
    let (scene, proxy, via) = scene_with_link();
    let rows = plant(&scene, "leaf");
    for key in ["a", "b", "c"] {
        scene.run(&format!("--once {key}"), "true").finish().exits(0);
    }
    (0..1000).for_each(|_| proxy.drop_reply_to(Op::MultiRead, ""));
    assert_eq!(listed(&scene, &proxy), rows);
    let history = scene.zklock(&format!("history $LOCK --json {via}")).finish().exits(0).quietly();
    assert_eq!(pick(&history.json(), "slot"), ["c", "b", "a"]);
    assert_eq!(proxy.faults_sprung(), 2);
}

#[test]
fn names_too_long_for_one_batch_are_still_listed() {
    let (scene, proxy, _) = scene_with_link();
    let rows = plant(&scene, &"x".repeat(17_000));
    assert_eq!(listed(&scene, &proxy), rows);
}

#[test]
fn each_of_several_single_locks_in_a_directory_is_listed_once() {
    let scene = Scene::default();
    let _holders = ["2", "3"].map(|end| {
        let options = format!("run --layout single -p {0}{end} -p {0}-dir/{end} -c", scene.path);
        let holder = scene.zklock(&options).arg(format!("touch {end}; exec sleep 600")).start();
        scene.await_file(end);
        holder
    });
    scene.nodes().create(&format!("{}-foreign", scene.path), b"{}", CreateMode::Ephemeral);
    assert_eq!(pick(&scene.list(), "path"), ["-dir/2", "-dir/3", "2", "3"].map(|end| format!("{}{end}", scene.path)));
}

#[test]
fn more_locks_than_are_read_at_a_time_are_all_listed_in_order() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    let locks: Vec<_> = (0..1100).map(|number| format!("{}/{number:04}", scene.path)).collect();
    let mut writer = scene.nodes().client.new_multi_writer();
    for lock in &locks {
        let [dir, holder] =
            [CreateMode::Persistent, CreateMode::EphemeralSequential].map(|mode| mode.with_acls(Acls::anyone_all()));
        writer.add_create(lock, b"", &dir).unwrap();
        writer.add_create(&format!("{lock}/{KAZOO}"), b"", &holder).unwrap();
    }
    futures::executor::block_on(writer.commit()).unwrap();
    assert_eq!(pick(&scene.list(), "path"), locks);
}

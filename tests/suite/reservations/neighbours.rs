//! Other libraries beside a reservation, and the stored format that later releases must read.

use harness::{Launch, Scene, Signal, eventually};

use super::{is_free, release, reserve};
use crate::kinds::foreign::Foreign;
use crate::kinds::libraries::{LOCKS, joins};
use crate::kinds::stage::Stage;

#[test]
fn curator_and_kazoo_wait_for_a_reservation_as_for_a_run() {
    for ours in ["-x", "-s", "--limit=2"] {
        let scene = Scene::default();
        reserve(&scene, &format!("{ours} --ttl 1h"));
        for theirs in LOCKS {
            assert_eq!(Foreign::gets(&scene, theirs), joins(theirs, ours), "{theirs} after {ours}");
        }
    }
}

#[test]
fn they_keep_waiting_from_its_making_until_the_job_inside_it_is_dead() {
    for theirs in LOCKS.into_iter().chain(["recipe"]) {
        let scene = Scene::default();
        let holder = scene.hold("");
        let acquire = scene.zklock("acquire -v $LOCK --ttl 1h --owner a").start_until(harness::step::WAITING);
        let waiter = Foreign::contend(&scene, theirs);
        eventually("it has queued", || scene.list().len() == 3);
        holder.release();
        acquire.finish().exits(0);
        let inside = scene.hold("--owner a");
        inside.process.signal(Signal::SIGSTOP);
        release(&scene, "a").exits(0);
        assert!(theirs == "recipe" || !Foreign::gets(&scene, theirs), "{theirs}");
        // This also lets the recipe settle: it waits for ever if the node ahead goes between its listing and its watch.
        harness::throughout(std::time::Duration::from_secs(2), "it waits", || !waiter.has_started());
        inside.process.signal(Signal::SIGCONT);
        waiter.await_start();
        waiter.finish();
    }
}

fn plant(scene: &Scene, data: &str) {
    for name in ["-lock-0000000000", "__WRIT__0000000001", "__lock__0000000002"] {
        scene.nodes().put(&format!("{}/feedfeedfeed000001000a3c51f20006{name}", scene.path), data.as_bytes());
    }
}

const SAMPLE: &str = include_str!("version-1/node.json");

#[test]
fn the_sample_of_version_1_is_read_whole() {
    let scene = Scene::default();
    plant(&scene, SAMPLE);
    assert_eq!(scene.rows("state mode owner host user note"), ["holding exclusive pipeline 981 ci-7 ci release 42"]);
    assert!(scene.zklock("status $LOCK").finish().exits(1).stdout.contains("29m") && !scene.admits(""));
    scene.run("-n", "true").env("ZKLOCK_OWNER", "pipeline 981").finish().exits(0);
    scene.zklock("release $LOCK --owner").arg("pipeline 981").finish().exits(0);
    scene.assert_no_nodes();
}

#[test]
fn what_is_written_has_the_samples_form() {
    let scene = Scene::default();
    reserve(&scene, "--ttl 30m --note n");
    let name = &scene.nodes().children(&scene.path)[0];
    assert!(name.starts_with("feedfeedfeed0000") && name[32..] == *"-lock-0000000000", "{name}");
    let [written, sample]: [serde_json::Value; 2] =
        [&scene.nodes().data(&format!("{}/{name}", scene.path))[..], SAMPLE.as_bytes()]
            .map(|data| serde_json::from_slice(data).unwrap());
    assert!(written.as_object().unwrap().keys().eq(sample.as_object().unwrap().keys()), "{written}");
    assert_eq!(written["reservation"], serde_json::json!({"version": 1, "owner": "a", "ttl_ms": 1_800_000}));
}

#[test]
fn a_damaged_or_newer_reservation_holds_until_it_is_broken() {
    for data in ["", &SAMPLE.replace(r#""version":1"#, r#""version":2"#).replace("1800000", "1")] {
        let scene = Scene::default();
        plant(&scene, data);
        assert!(!scene.admits("") && !is_free(&scene));
        scene.zklock("break $LOCK").finish().exits(0);
        assert!(scene.admits(""));
    }
}

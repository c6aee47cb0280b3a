//! Repeated `--path`.

use harness::{Launch, Scene, before_expiry, eventually, step};

use super::stage::Stage;

const LAYOUTS: [&str; 4] = ["universal", "sequence", "sibling", "single"];

#[test]
fn every_path_is_held() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let _holder = scene.hold(&format!("--layout {layout} -p $LOCK-b -p $LOCK-c/deep"));
        for path in ["$LOCK", "$LOCK-b", "$LOCK-c/deep"] {
            scene.zklock(&format!("run --layout {layout} -n -p {path} true")).finish().exits(1).quietly();
        }
    }
}

#[test]
fn one_busy_path_means_that_none_is_taken() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let (_holder, before) = (scene.hold(&format!("--layout {layout}")), scene.ephemerals());
        let words = format!("run --layout {layout} -n -p $LOCK-a -p $LOCK -p $LOCK-z echo ran");
        scene.zklock(&words).finish().exits(1).quietly().printing("");
        before_expiry("it has left no node", || scene.ephemerals() == before);
    }
}

#[test]
fn the_job_waits_for_the_last_of_its_paths() {
    let scene = Scene::default();
    let (first, second) = (scene.hold(""), scene.zklock("run -p $LOCK-b sleep 100").start());
    scene.await_listed(&second);
    let waiter = scene.block("-p $LOCK-b");
    first.release();
    waiter.process.await_step(&format!("{} {}-b/", step::WAITING, scene.path));
    assert!(!waiter.has_started());
    assert!(!scene.admits(""), "it keeps its place in every queue");
    second.signal(harness::Signal::SIGTERM);
    waiter.release();
}

#[test]
fn opposite_orders_do_not_deadlock() {
    let scene = Scene::default();
    let holder = scene.hold("-p $LOCK-b");
    let orders = ["-p $LOCK -p $LOCK-b", "-p $LOCK-b -p $LOCK"];
    let waiters = orders.map(|paths| scene.zklock(&format!("run -v {paths} true")).start());
    waiters.iter().for_each(|run| run.await_step(step::WAITING));
    holder.release();
    waiters.into_iter().for_each(|waiter| drop(waiter.finish().exits(0)));
}

#[test]
fn break_reaches_a_run_that_has_one_path_and_waits_for_another() {
    let scene = Scene::default();
    let (_holder, waiter) = (scene.hold(""), scene.block("-p $LOCK-b"));
    scene.zklock("break $LOCK-b").finish().exits(0);
    waiter.process.finish().exits(75).saying("the job did not run");
}

#[test]
fn a_waiter_that_has_lost_one_node_queues_again_on_every_path() {
    let scene = Scene::default();
    let (holder, waiter) = (scene.hold(""), scene.block("-p $LOCK-b"));
    scene.nodes().delete(&format!("{}-b", scene.path));
    let other = scene.zklock("run -p $LOCK-b sleep 100").start();
    scene.await_listed(&other);
    holder.release();
    eventually("it is behind the other", || {
        assert!(!waiter.has_started());
        scene.rows("path state") == ["/lock holding", "/lock-b holding", "/lock-b waiting"]
    });
    other.signal(harness::Signal::SIGTERM);
    waiter.release();
}

#[test]
fn the_mode_applies_to_every_path() {
    let scene = Scene::default();
    let _readers = [(); 2].map(|()| scene.hold("-s -p $LOCK-b"));
    assert_eq!(scene.rows("state mode"), ["holding shared"; 4]);
}

#[test]
fn a_path_given_twice_is_taken_once() {
    let scene = Scene::default();
    let _holder = scene.hold("-p $LOCK/ -p /$LOCK");
    assert_eq!(scene.rows("path state"), ["/lock holding"]);
    let words = format!("run -n --layout sibling -p {0}/name -p {0}/NAME true", scene.root());
    scene.zklock(&words).finish().exits(0);
}

#[test]
fn the_job_is_told_the_first_path() {
    let scene = Scene::default();
    scene.run("-p $LOCK-a", "printf %s $ZKLOCK_PATH").finish().printing(&scene.path);
}

#[test]
fn twenty_long_paths_fit_and_no_more() {
    let scene = Scene::default();
    let paths = |count, length: usize| -> String {
        (1..count).map(|n| format!("-p $LOCK{n:0>0$} ", length - scene.path.len())).collect()
    };
    scene.run(&format!("{} --note {}", paths(20, 210), "n".repeat(1024)), "true").finish().exits(0).quietly();
    scene.run(&paths(21, 30), "true").finish().refuses(64, "at most 20 paths");
    scene.run(&paths(20, 220), "true").finish().refuses(64, "4096 bytes in all");
}

#[test]
fn the_deepest_paths_work_and_deeper_ones_are_refused() {
    let scene = Scene::default();
    // Long names near the top make the longest parents.
    let paths = |levels: usize| -> String {
        let path = |n| {
            format!("{:x<1$}{2}", format!("{}/{n}", scene.root()), 1024 - 2 * (levels - 2), "/a".repeat(levels - 2))
        };
        (0..4).map(|n| format!("-p {} ", path(n))).collect()
    };
    scene.zklock(&format!("run {} true", paths(250))).finish().exits(0).quietly();
    for levels in [251, 500] {
        scene.zklock(&format!("run {} true", paths(levels))).finish().refuses(64, "at most 1000 levels");
    }
}

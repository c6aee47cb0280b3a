//! Many contenders at once. Run the full sizes with `scripts/test --test suite kinds:: -- --ignored`.

use harness::{Launch, Running, Scene, eventually};

use super::foreign::Foreign;
use super::libraries::{LOCKS, joins};
use super::stage::{Stage, replay};

fn entries(scene: &Scene, name: &str) -> usize {
    scene.read("log").matches(&format!("+{name}")).count()
}

/// Runs zklock with each of `ours` against each of `theirs`. Everyone goes on until all have had
/// their share of `total`, so one that starves fails the test.
fn contend(scene: &Scene, ours: &[&str], theirs: &[&str], total: usize) {
    // A kazoo lock does not make a swept parent again.
    scene.nodes().put(if theirs == ["single"] { scene.root() } else { &scene.path }, b"");
    scene.write("job", "echo +zklock$1 >>log; sleep 0.002; echo -zklock$1 >>log");
    let foreigners: Vec<_> = theirs.iter().map(|kind| Foreign::order(scene, "repeat", kind, &scene.path)).collect();
    eventually("the others have begun", || theirs.iter().all(|kind| entries(scene, kind) > 0));
    let repeat = |option| format!("until [ -e stop ]; do zklock run -p $LOCK {option} sh job {option} || exit; done");
    let workers: Vec<Running> = ours.iter().map(|option| scene.shell(&repeat(option)).start()).collect();

    let names: Vec<_> = ours.iter().map(|option| format!("zklock{option}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).chain(theirs.iter().copied()).collect();
    let before: Vec<_> = names.iter().map(|name| entries(scene, name)).collect();
    for share in 1..=total.div_ceil(names.len()) {
        let has_share = |(name, before): (&&str, &usize)| entries(scene, name) >= before + share;
        eventually("everyone has had another turn", || names.iter().zip(&before).all(has_share));
    }
    scene.touch("stop");
    foreigners.iter().for_each(Foreign::finish);
    workers.into_iter().for_each(|worker| drop(worker.finish().exits(0).quietly()));
}

fn with_libraries(total: usize) {
    let scene = Scene::default();
    contend(&scene, &["-x", "-s"], &LOCKS, total);
    replay(&scene.read("log"), |newcomer, inside| {
        for &holder in inside {
            let is_allowed = match (newcomer.strip_prefix("zklock"), holder.strip_prefix("zklock")) {
                (Some(_), Some(_)) => false,
                (Some(ours), None) => joins(holder, ours),
                (None, Some(ours)) => joins(newcomer, ours),
                // That is between the libraries.
                (None, None) => true,
            };
            assert!(is_allowed, "{newcomer} overlapped {holder}");
        }
    });
}

#[test]
fn with_curator_and_kazoo_zklock_overlaps_nobody_and_nobody_starves() {
    with_libraries(120);
}

#[test]
#[ignore = "takes many CPU-seconds"]
fn with_curator_and_kazoo_for_3000_acquisitions() {
    with_libraries(3000);
}

/// `single` has no queue, so nothing is promised of shares there.
#[test]
fn with_hand_written_queues_nobody_overlaps_or_starves() {
    for layout in ["sequence", "sibling"] {
        let scene = Scene::default();
        contend(&scene, &[&format!("--layout={layout}")], &[layout], 40);
        replay(&scene.read("log"), |newcomer, inside| assert_eq!(inside, [""; 0], "{newcomer} overlapped"));
    }
}

/// Twenty contenders take random subsets of five paths, in random order.
fn random_subsets(runs: usize) {
    let (scene, mut random) = (Scene::default(), fastrand::Rng::with_seed(5));
    scene.write("job", "echo +$1 >>log; sleep 0.002; echo -$1 >>log");
    let mut run = || {
        let mut names = ['a', 'b', 'c', 'd', 'e'];
        random.shuffle(&mut names);
        let subset = String::from_iter(&names[..random.usize(1..=5)]);
        let paths: String = subset.chars().map(|name| format!("-p $LOCK/{name} ")).collect();
        format!("zklock run {paths} sh job {subset} || exit\n")
    };
    let workers = [(); 20].map(|()| scene.shell(&(0..runs / 20).map(|_| run()).collect::<String>()).start());
    (20..=runs).step_by(20).for_each(|done| eventually("the runs go on", || entries(&scene, "") >= done));
    workers.into_iter().for_each(|worker| drop(worker.finish().exits(0).quietly()));
    replay(&scene.read("log"), |newcomer, inside| {
        assert!(!inside.concat().contains(|name| newcomer.contains(name)), "{newcomer} overlapped {inside:?}");
    });
}

#[test]
fn random_subsets_neither_deadlock_nor_overlap() {
    random_subsets(100);
}

#[test]
#[ignore = "takes many CPU-seconds"]
fn random_subsets_1000_times() {
    random_subsets(1000);
}

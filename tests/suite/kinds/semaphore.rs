//! `--limit`.

use harness::{Launch, Scene, eventually, step};

use super::stage::{Stage, peak};

#[test]
fn of_twenty_that_try_at_once_exactly_two_run() {
    let scene = Scene::default();
    let contenders = [(); 20].map(|()| scene.contend("-n --limit 2"));
    eventually("each runs or has left", || contenders.iter().all(|one| one.has_started() || !one.process.is_running()));
    let (winners, losers): (Vec<_>, Vec<_>) = contenders.into_iter().partition(|one| one.has_started());
    assert_eq!(winners.len(), 2);
    losers.into_iter().for_each(|loser| drop(loser.process.finish().exits(1).quietly()));
}

#[test]
fn the_release_of_any_holder_admits_the_next_waiter_alone() {
    for leaver in 0..3 {
        let scene = Scene::default();
        let mut holders = Vec::from([(); 3].map(|()| scene.hold("--limit 3")));
        let [next, last] = [(); 2].map(|()| scene.block("--limit 3"));
        holders.remove(leaver).release();
        next.await_start();
        assert_eq!(scene.rows("state"), ["holding", "holding", "holding", "waiting"]);
        assert!(!last.has_started());
        holders.remove(0).release();
        last.release();
    }
}

#[test]
fn a_crowd_never_exceeds_the_limit() {
    let scene = Scene::default();
    let (gate, job) = (scene.hold("-x"), "echo +job >>log; sleep 0.3; echo -job >>log");
    let crowd = [(); 12].map(|()| scene.run("-v --limit 3", job).start());
    crowd.iter().for_each(|run| run.await_step(step::WAITING));
    gate.release();
    crowd.into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert!(peak(&scene.read("log")) <= 3);
}

#[test]
fn the_later_of_two_that_disagree_is_refused() {
    let scene = Scene::default();
    let holder = scene.hold("--limit 2");
    for other in ["--limit 1", "--limit 3", "--limit 1000"] {
        scene.run(other, "echo ran").finish().refuses(78, "is in use with --limit 2").printing("");
    }
    holder.release();
    scene.run("--limit 1000", "true").finish().exits(0);
}

#[test]
fn a_disagreement_on_one_path_does_not_wait_for_another() {
    let scene = Scene::default();
    let _holders = (scene.hold("-p $LOCK-b --limit 3"), scene.zklock("run -p $LOCK-a sleep 100").start());
    scene.await_listed(&_holders.1);
    scene.zklock("run -p $LOCK-a -p $LOCK-b --limit 2 -n true").finish().refuses(78, "-b is in use with --limit 3");
}

#[test]
fn its_holders_share_with_no_other_kind() {
    for other in ["-x", "-s"] {
        let scene = Scene::default();
        let (holder, waiter) = (scene.hold("--limit 2"), scene.block(other));
        assert!(!scene.admits("--limit 2"), "it overtook");
        holder.release();
        waiter.await_start();
        assert!(!scene.admits("--limit 2"));
    }
}

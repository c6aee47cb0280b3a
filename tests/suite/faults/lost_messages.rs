//! A connection that breaks at the worst moment leaves one place in the queue, and no stuck lock.

use harness::{Launch, Op, Signal, eventually, is_alive, scene_with_link, step};

use super::LAYOUTS;

#[test]
fn the_reply_to_a_holders_create_is_lost() {
    for layout in LAYOUTS {
        let (scene, link, via) = scene_with_link();
        scene.nodes().put(if ["sibling", "single"].contains(&layout) { scene.root() } else { &scene.path }, b"");
        link.drop_reply_to(Op::Multi, &scene.path);
        let holder = scene.hold(&format!("{via} --layout {layout}"));
        assert_eq!((link.faults_sprung(), scene.list().len()), (1, 1), "{layout}");
        holder.release().quietly();
        assert!(scene.list().is_empty(), "{layout}");
    }
}

#[test]
fn the_reply_to_a_waiters_create_is_lost() {
    for layout in ["universal", "sequence", "sibling"] {
        let (scene, link, via) = scene_with_link();
        let holder = scene.hold(&format!("--layout {layout}"));
        let places_of_one = scene.nodes().children(&scene.path).len();
        link.drop_reply_to(Op::Multi, &scene.path);
        let waiter = scene.contend(&format!("-v {via} --layout {layout}"));
        waiter.process.await_step(step::WAITING);
        assert_eq!((link.faults_sprung(), scene.list().len()), (1, 2), "{layout}");
        assert_eq!(scene.nodes().children(&scene.path).len(), 2 * places_of_one, "{layout}");
        assert!(!waiter.has_started());
        holder.release();
        waiter.release();
        assert!(scene.list().is_empty(), "{layout}");
    }
}

#[test]
fn a_single_lock_whose_refusal_is_lost_is_not_taken_for_ones_own() {
    let (scene, link, via) = scene_with_link();
    let holder = scene.hold("--layout single");
    link.drop_reply_to(Op::Multi, &scene.path);
    scene.run(&format!("-n {via} --layout single"), "true").finish().exits(1);
    assert_eq!(link.faults_sprung(), 1);
    holder.release().quietly();
}

#[test]
fn the_create_itself_is_lost() {
    let (scene, link, via) = scene_with_link();
    link.silence_before(Op::Multi, &scene.path);
    let holder = scene.contend(&via);
    eventually("the create is held back", || link.faults_sprung() == 1);
    link.cut();
    link.resume();
    holder.await_start();
    assert_eq!(scene.list().len(), 1);
    holder.release().quietly();
}

#[test]
fn the_reply_to_the_release_is_lost() {
    let (scene, link, via) = scene_with_link();
    link.drop_reply_to(Op::Close, "");
    scene.run(&via, "exit 42").finish().exits(42).quietly();
    assert_eq!(link.faults_sprung(), 1);
    scene.assert_no_nodes();
}

#[test]
fn the_release_itself_is_lost() {
    let (scene, link, via) = scene_with_link();
    link.silence_before(Op::Close, "");
    let holder = scene.run(&via, "exit 42").start();
    eventually("the release is held back", || link.faults_sprung() == 1);
    link.cut();
    link.resume();
    holder.finish().exits(42).quietly();
    scene.assert_no_nodes();
}

#[test]
fn a_release_that_never_gets_through_is_a_warning() {
    let (scene, link, via) = scene_with_link();
    link.silence_before(Op::Close, "");
    scene.run(&format!("{via} --connect-timeout 5s"), "exit 42").finish().refuses(42, "could not release");
}

#[test]
fn the_reply_to_a_guards_delete_is_lost() {
    let (scene, link, via) = scene_with_link();
    let (holder, next) = (scene.hold(&via), scene.enqueue(""));
    let guard = holder.process.guard();
    link.drop_reply_to(Op::Multi, "-lock-");
    holder.process.signal(Signal::SIGKILL);
    eventually("the guard has ended", || !is_alive(guard));
    assert_eq!((link.faults_sprung(), scene.list().len()), (1, 1));
    next.release().quietly();
}

#[test]
fn a_link_that_drops_for_a_moment_disturbs_nobody() {
    let (scene, link, via) = scene_with_link();
    let queue = [scene.hold(&format!("-v {via}")), scene.enqueue(&format!("-v {via}"))];
    for connections in 2..=4 {
        link.cut();
        queue.iter().for_each(|contender| contender.process.await_steps(step::CONNECTED, connections));
    }
    assert!(!queue[1].has_started());
    queue.into_iter().for_each(|contender| _ = contender.release());
}

//! A delete that is held up on its way never hits a later node of the same name.

use harness::{Launch, Op, Signal, eventually, is_alive, scene_with_link};

use super::LAYOUTS;

#[test]
fn a_guards_delete_spares_the_next_holder() {
    for layout in LAYOUTS {
        let ((scene, link, via), options) = (scene_with_link(), format!("--layout {layout}"));
        let former = scene.hold(&format!("{via} {options}"));
        let guard = former.process.guard();
        let own_node = if layout == "single" { scene.path.as_str() } else { "0000000000" };
        let delete = link.hold_back(Op::Multi, own_node);
        former.process.signal(Signal::SIGKILL);
        delete.await_held();
        scene.nodes().delete(scene.root());
        let holder = scene.hold(&options);
        delete.release();
        eventually("the guard has ended", || !is_alive(guard));
        assert_eq!(scene.list().len(), 1, "{layout}");
        holder.release().quietly();
    }
}

#[test]
fn a_guards_delete_spares_the_next_claimant() {
    let (scene, link, via) = scene_with_link();
    let former = scene.hold(&format!("{via} --once k"));
    let (guard, delete) = (former.process.guard(), link.hold_back(Op::Multi, "claimant"));
    former.process.signal(Signal::SIGKILL);
    delete.await_held();
    scene.nodes().delete(scene.root());
    let holder = scene.hold("--once k");
    delete.release();
    eventually("the guard has ended", || !is_alive(guard));
    assert_eq!(scene.zklock("history $LOCK --json").finish().json()[0]["outcome"], "running");
    holder.release().quietly();
}

#[test]
fn a_forget_spares_the_record_of_a_later_run() {
    let (scene, link, via) = scene_with_link();
    scene.run("--once k", "true").finish().exits(0);
    // A delete gives the path, and then −1 for any version. Those bytes are not UTF-8.
    let delete = link.hold_back(Op::Multi, "key-k\u{fffd}");
    let slow = scene.zklock(&format!("forget $LOCK k {via}")).start();
    delete.await_held();
    scene.zklock("forget $LOCK k").finish().exits(0).quietly();
    scene.run("--once k", "echo ran").finish().exits(0).printing("ran\n");
    delete.release();
    slow.finish().exits(0).quietly();
    scene.run("--once k", "echo ran").finish().exits(0).printing("");
}

#[test]
fn a_forced_break_spares_the_next_holder() {
    let (scene, link, via) = scene_with_link();
    let former = scene.hold("--layout sequence --kill-after 0");
    former.process.signal(Signal::SIGSTOP);
    let delete = link.hold_back(Op::Multi, "lock_0000000000");
    let slow = scene.zklock(&format!("break --force $LOCK {via}")).start();
    delete.await_held();
    scene.nodes().delete(scene.root());
    let holder = scene.hold("--layout sequence");
    delete.release();
    assert!(slow.finish().exits(0).stdout.contains("released"));
    holder.release().quietly();
}

//! Contenders that were given different layouts for one path.

use harness::{Holder, Launch, Op, Scene, eventually, scene_with_link, step};
use zookeeper_client::Acls;

use super::foreign::Foreign;
use super::stage::Stage;

#[test]
fn another_layout_is_waited_for_and_named_once() {
    for (theirs, ours) in [
        ("sequence", "universal"),
        ("universal", "sequence"),
        ("single", "universal"),
        ("single", "sequence"),
        ("universal", "single"),
    ] {
        let scene = Scene::default();
        let (holder, waiter) = (scene.hold(&format!("--layout {theirs}")), scene.block(&format!("--layout {ours}")));
        holder.release();
        let stderr = waiter.release().saying(&format!("with --layout {theirs} it would wait for us too")).stderr;
        assert_eq!(stderr.matches("another layout").count(), 1, "{stderr}");
    }
}

#[test]
fn several_of_another_layout_are_named_once() {
    let scene = Scene::default();
    let (holder, next) = (scene.hold("--layout sequence"), scene.block("--layout sequence"));
    let waiter = scene.block("");
    drop(next);
    waiter.process.await_steps(step::WAITING, 2);
    holder.release();
    assert_eq!(waiter.release().stderr.matches("another layout").count(), 1);
}

#[test]
fn sibling_is_a_lock_of_its_own() {
    let scene = Scene::default();
    let _holder = scene.hold("--layout sibling");
    assert!(["single", "universal", "sequence"].iter().all(|layout| scene.admits(&format!("--layout {layout}"))));
}

#[test]
fn nothing_can_be_locked_below_a_single_lock_while_it_is_held() {
    let scene = Scene::default();
    let _holder = scene.hold("--layout single");
    for layout in ["universal", "sibling", "single"] {
        let words = format!("run -n --layout {layout} -p $LOCK/a/b true");
        scene.zklock(&words).finish().refuses(1, "is an ephemeral node");
    }
}

#[test]
fn a_read_only_directory_is_not_taken_for_a_single_holder() {
    let scene = Scene::default();
    scene.nodes().put(&scene.path, b"");
    futures::executor::block_on(scene.nodes().client.set_acl(&scene.path, &Acls::anyone_read(), None)).unwrap();
    scene.run("", "true").finish().refuses(77, "an ACL denies access");
}

/// The server refuses a child of zklock's node for its ACL, and one of the other client's for its kind.
#[test]
fn a_single_holder_that_gives_way_to_a_directory_is_not_waited_for() {
    for is_ours in [true, false] {
        let (scene, proxy, via) = scene_with_link();
        let ours = is_ours.then(|| scene.hold("--layout single"));
        let theirs = (!is_ours).then(|| Foreign::hold(&scene, "single"));
        proxy.silence_before(Op::GetData, &scene.path);
        let waiter = scene.contend(&via);
        eventually("it is about to watch", || proxy.faults_sprung() == 1);
        ours.map(Holder::release);
        theirs.iter().for_each(Foreign::finish);
        scene.nodes().put(&scene.path, b"");
        proxy.resume();
        waiter.release();
    }
}

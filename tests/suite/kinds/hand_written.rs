//! The layouts `sequence`, `sibling` and `single`, against independent clients of those protocols.

use harness::{Launch, Op, Scene, before_expiry, eventually, scene_with_link};

use super::foreign::Foreign;
use super::stage::Stage;

const LAYOUTS: [&str; 3] = ["sequence", "sibling", "single"];

#[test]
fn zklock_waits_for_them() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let holder = Foreign::hold(&scene, layout);
        scene.run(&format!("-n --layout {layout}"), "true").finish().exits(1).quietly();
        let waiter = scene.block(&format!("--layout {layout}"));
        holder.finish();
        waiter.release();
    }
}

#[test]
fn they_wait_for_zklock() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let holder = scene.hold(&format!("--layout {layout}"));
        let waiter = Foreign::contend(&scene, layout);
        assert!(!Foreign::gets(&scene, layout) && !waiter.has_started(), "{layout}");
        holder.release();
        waiter.finish();
    }
}

#[test]
fn list_shows_those_that_can_be_told_from_other_data() {
    for (layout, rows) in [
        ("sequence", &["/lock holding null sequence"][..]),
        ("sibling", &["/lock holding null sibling"]),
        ("single", &[]),
    ] {
        let scene = Scene::default();
        let _holder = Foreign::hold(&scene, layout);
        assert_eq!(scene.rows("path state client layout"), rows);
    }
}

#[test]
fn siblings_of_other_names_never_block() {
    let scene = Scene::default();
    let names = ["loc", "lock2", "block", "lock_", "lock-"];
    let others = names.map(|name| Foreign::order(&scene, "hold", "sibling", &format!("{}/{name}", scene.root())));
    others.iter().for_each(Foreign::await_start);
    let _holder = scene.hold("-n --layout sibling");
    scene.zklock("run -n --layout sibling -p $LOCK-other true").finish().exits(0);
    Foreign::order(&scene, "hold", "sibling", &format!("{}/late", scene.root())).await_start();
}

#[test]
fn a_sibling_name_matches_in_any_letter_case() {
    let scene = Scene::default();
    let holder = Foreign::order(&scene, "hold", "sibling", &format!("{}/LoCk", scene.root()));
    holder.await_start();
    let waiter = scene.block("--layout sibling");
    assert_eq!(scene.rows("path state"), ["/LoCk holding", "/LoCk waiting"]);
    holder.finish();
    waiter.release();
}

#[test]
fn a_single_release_between_the_failed_create_and_the_watch_is_noticed() {
    let (scene, proxy, via) = scene_with_link();
    let holder = Foreign::hold(&scene, "single");
    proxy.silence_before(Op::GetData, &scene.path);
    let waiter = scene.contend(&format!("--layout single {via}"));
    eventually("it is about to watch", || proxy.faults_sprung() == 1);
    holder.finish();
    proxy.resume();
    waiter.release();
}

#[test]
fn after_a_lost_reply_the_node_of_another_is_not_taken_for_ours() {
    for layout in LAYOUTS {
        let (scene, proxy, via) = scene_with_link();
        let _holder = Foreign::hold(&scene, layout);
        proxy.drop_reply_to(Op::Multi, &scene.path);
        assert!(!scene.admits(&format!("--layout {layout} {via}")), "{layout}");
        assert_eq!(proxy.faults_sprung(), 1);
        before_expiry("only the holder's node is left", || scene.ephemerals().len() == 1);
    }
}

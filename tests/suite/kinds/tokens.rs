//! `ZKLOCK_TOKEN` across layouts, paths and nested runs.

use harness::{Launch, Scene, step};

const TELL: &str = "echo $ZKLOCK_TOKEN >>tokens";

fn scene() -> Scene {
    let scene = Scene::default();
    scene.write("tell", TELL);
    scene
}

fn tokens(scene: &Scene) -> Vec<u64> {
    scene.read("tokens").lines().map(|token| token.parse().unwrap()).collect()
}

#[test]
fn it_rises_from_holder_to_holder_in_every_layout() {
    for layout in ["universal", "sequence", "sibling", "single"] {
        let (scene, layout) = (scene(), format!("--layout {layout}"));
        let holder = scene.hold(&layout);
        let waiters =
            ["", "-p $LOCK-b", "", "-p $LOCK-c"].map(|more| scene.run(&format!("-v {layout} {more}"), TELL).start());
        waiters.iter().for_each(|run| run.await_step(step::WAITING));
        holder.release();
        waiters.into_iter().for_each(|waiter| drop(waiter.finish().exits(0)));
        scene.nodes().delete(scene.root());
        scene.run(&layout, TELL).finish().exits(0);
        let tokens = tokens(&scene);
        assert!(tokens.len() == 5 && tokens.is_sorted_by(|a, b| a < b), "{layout}: {tokens:?}");
    }
}

#[test]
fn a_nested_run_has_the_token_of_its_job() {
    let scene = scene();
    let job = "sh tell; zklock run -p $LOCK -c 'sh tell; zklock run -p $LOCK sh tell'
        zklock run -p $LOCK-b zklock run -p $LOCK sh tell
        env -u ZKLOCK_HELD -u ZKLOCK_TOKEN zklock run -p $LOCK sh tell; exit";
    scene.run("", job).finish().exits(0);
    let tokens = tokens(&scene);
    assert_eq!(tokens, [tokens[0]; 5]);
}

#[test]
fn one_that_adds_a_path_has_a_higher_token_and_passes_that_on() {
    let scene = scene();
    let job = "sh tell; zklock run -p $LOCK -p $LOCK-b -c 'sh tell; zklock run -p $LOCK sh tell'";
    scene.run("", job).finish().exits(0);
    scene.run("", TELL).finish().exits(0);
    let [outer, middle, inner, next] = tokens(&scene)[..] else { panic!("four jobs ran") };
    assert!(outer < middle && middle == inner && inner < next, "{:?}", tokens(&scene));
}

#[test]
fn the_token_of_an_earlier_holder_is_not_passed_on() {
    let scene = scene();
    scene.run("", "export -p >saved; sh tell").finish().exits(0);
    scene.run("", "sh tell; . ./saved; zklock run -p $LOCK sh tell").finish().exits(0);
    let [earlier, outer, nested] = tokens(&scene)[..] else { panic!("three jobs ran") };
    assert!(earlier < outer && outer <= nested, "{:?}", tokens(&scene));
}

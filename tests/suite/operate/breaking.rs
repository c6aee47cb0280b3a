//! `break`.

use harness::{ALONE, Launch, Op, STUBBORN, Scene, Signal, before_expiry, eventually, scene_with_link};

use super::{CURATOR, KAZOO, named, pick, queue_as};

fn await_request(scene: &Scene) {
    eventually("break has asked", || scene.nodes().children(&scene.path).concat().contains(".stop__"));
}

#[test]
fn a_free_lock_is_no_error() {
    let scene = Scene::default();
    scene.zklock("break $LOCK").finish().exits(0).quietly().printing(&format!("nobody holds {}\n", scene.path));
}

#[test]
fn the_holder_stops_exits_75_and_says_who_asked() {
    for layout in ["universal", "sequence", "sibling"] {
        let scene = Scene::default();
        let holder = scene.hold(&format!("--layout {layout}"));
        let breaker = scene.zklock("break $LOCK").start();
        let asker = named("zklock break", breaker.pid());
        let said = format!("{} stopped, and released {}\n", named("sh", holder.process.pid()), scene.path);
        breaker.finish().exits(0).quietly().printing(&said);
        assert_eq!(pick(&scene.list(), "pid"), [""; 0]);
        holder.process.finish().refuses(75, &format!("the lock was broken by {asker}"));
    }
}

#[test]
fn a_stubborn_job_is_dead_before_the_next_starts_even_with_force() {
    for force in ["", "--force"] {
        let scene = Scene::default();
        let holder = scene.run("--kill-after 0.5", &format!("{ALONE}; {STUBBORN}")).start();
        scene.await_file("stubborn");
        let next = scene.run("", ALONE).start();
        scene.await_listed(&next);
        let said = scene.zklock(&format!("break $LOCK {force}")).finish().exits(0).stdout;
        assert!(said.contains("was killed, as it outlasted TERM by its --kill-after of 500ms, and released"), "{said}");
        holder.finish().refuses(75, "broken by");
        next.finish().exits(0).quietly();
        scene.assert_no_overlap();
    }
}

#[test]
fn the_job_cleans_up_under_the_lock_and_break_waits_for_it() {
    let scene = Scene::default();
    let script = "mkfifo gate; exec 8<>gate; trap ': >cleaning; read -r _ <&8; exit' TERM; : >ready; sleep 120 & wait";
    let holder = scene.run("--kill-after 1m", script).start();
    scene.await_file("ready");
    let (next, breaker) = (scene.enqueue(""), scene.zklock("break $LOCK").start());
    scene.await_file("cleaning");
    assert_eq!(pick(&scene.list(), "state"), ["holding", "waiting"]);
    assert!(breaker.is_running() && !next.has_started());
    scene.write("gate", "\n");
    breaker.finish().exits(0);
    holder.finish().exits(75);
    next.release().quietly();
}

#[test]
fn all_who_share_a_lock_are_stopped_and_no_waiter_is() {
    for mode in ["--shared", "--limit 2"] {
        let scene = Scene::default();
        let (holders, waiter) = ([scene.hold(mode), scene.hold(mode)], scene.enqueue(""));
        assert_eq!(scene.zklock("break $LOCK").finish().exits(0).stdout.matches("stopped, and released").count(), 2);
        holders.into_iter().for_each(|holder| drop(holder.process.finish().exits(75)));
        waiter.release().quietly();
    }
}

#[test]
fn a_run_that_holds_one_path_and_waits_for_another_gives_up() {
    let scene = Scene::default();
    let (holder, both) = (scene.hold(""), scene.enqueue(&format!("-p {}2", scene.path)));
    scene.zklock("break $LOCK2").finish().exits(0);
    both.process.finish().refuses(75, "the job did not run");
    holder.release().quietly();
}

#[test]
fn a_holder_that_does_not_answer_keeps_the_lock() {
    let scene = Scene::default();
    let (holder, waiter) = (scene.hold("--kill-after 0"), scene.enqueue(""));
    holder.process.signal(Signal::SIGSTOP);
    let refusal = format!(
        "{} does not answer; if it is dead or cut off, {} frees itself safely within 40s;",
        named("sh", holder.process.pid()),
        scene.path
    );
    scene.zklock("break $LOCK").finish().refuses(1, &refusal).saying("--force").saying("overlap");
    assert_eq!(pick(&scene.list(), "state"), ["holding", "waiting"]);
    before_expiry("the request has gone", || !scene.nodes().children(&scene.path).concat().contains(".stop__"));
    holder.process.signal(Signal::SIGCONT);
    holder.release().quietly();
    waiter.release();
}

#[test]
fn force_takes_the_lock_from_a_holder_that_does_not_answer() {
    let scene = Scene::default();
    let (holder, waiter) = (scene.hold("--kill-after 0"), scene.enqueue(""));
    holder.process.signal(Signal::SIGSTOP);
    let said =
        format!("took {} from {}, whose job may still be running\n", scene.path, named("sh", holder.process.pid()));
    scene.zklock("break $LOCK --force").finish().exits(0).printing(&said);
    waiter.await_start();
    holder.process.signal(Signal::SIGCONT);
    holder.process.finish().refuses(75, "was deleted");
    waiter.release().quietly();
}

#[test]
fn another_librarys_holder_goes_only_by_force() {
    for (name, data, who) in
        [(CURATOR, "192.0.2.7", "a curator client on 192.0.2.7"), (KAZOO, "w\x1b3", r"a kazoo client (w\u{1b}3)")]
    {
        let scene = Scene::default();
        let (holder, next) = (queue_as(&scene, name, data), queue_as(&scene, name, ""));
        scene
            .zklock("break $LOCK")
            .finish()
            .refuses(1, &format!("{who}, which is not zklock"))
            .saying("--force")
            .saying("overlap");
        assert!(scene.nodes().exists(&holder));
        assert!(scene.zklock("break $LOCK --force").finish().exits(0).stdout.contains(who));
        assert!(!scene.nodes().exists(&holder) && scene.nodes().exists(&next));
    }
}

#[test]
fn nobody_is_stopped_if_one_of_the_sharers_cannot_be_asked() {
    let scene = Scene::default();
    queue_as(&scene, &KAZOO.replace("lock", "rlock"), "");
    let holder = scene.hold("--shared");
    scene.zklock("break $LOCK").finish().refuses(1, "not zklock");
    holder.release().quietly();
}

#[test]
fn a_later_holder_is_never_hit() {
    for options in ["--layout universal", "--layout sequence", "--layout sibling"] {
        let (scene, proxy, via) = scene_with_link();
        let (first, later) = (scene.hold(options), scene.enqueue(options));
        proxy.silence_before(Op::Multi, ".stop__");
        let breaker = scene.zklock(&format!("break $LOCK --force {via}")).start();
        eventually("the request is held up", || proxy.faults_sprung() == 1);
        first.release();
        later.await_start();
        proxy.resume();
        breaker.finish().exits(0);
        later.release().quietly();
    }
}

#[test]
fn force_spares_a_later_holder_whose_node_has_the_same_name() {
    let (scene, proxy, via) = scene_with_link();
    let node = queue_as(&scene, "lock_", "");
    proxy.silence_before(Op::Multi, &node);
    let breaker = scene.zklock(&format!("break $LOCK --force {via}")).start();
    eventually("the delete is held up", || proxy.faults_sprung() == 1);
    scene.nodes().delete(&scene.path);
    assert_eq!(queue_as(&scene, "lock_", ""), node);
    proxy.resume();
    let said = breaker.finish().exits(0).stdout;
    assert!(scene.nodes().exists(&node), "{said}");
}

#[test]
fn a_second_break_does_not_depend_on_the_first() {
    let scene = Scene::default();
    let holder = scene.hold("--kill-after 1m");
    holder.process.signal(Signal::SIGSTOP);
    let first = scene.zklock("break $LOCK").start();
    await_request(&scene);
    let second = scene.zklock("break $LOCK").start();
    drop(first);
    let request = scene.nodes().children(&scene.path).into_iter().find(|name| name.contains(".stop__")).unwrap();
    scene.nodes().delete(&format!("{}/{request}", scene.path));
    holder.process.signal(Signal::SIGCONT);
    holder.process.finish().refuses(75, &named("zklock break", second.pid()));
    second.finish().exits(0);
}

#[test]
fn the_single_layout_is_refused_even_with_force() {
    let scene = Scene::default();
    let holder = scene.hold("--layout single");
    for force in ["", "--force"] {
        let refusal = scene.zklock(&format!("break $LOCK {force}")).finish().refuses(1, "single layout");
        refusal.saying(&named("sh", holder.process.pid()));
    }
    holder.release().quietly();
}

#[test]
fn locks_below_and_beside_are_left_alone() {
    let scene = Scene::default();
    let holder = scene.hold("--layout sibling");
    for other in [scene.root().into(), format!("{}2", scene.path)] {
        let below = if other == scene.root() { format!("; held below it: {}", scene.path) } else { String::new() };
        scene
            .zklock(&format!("break {other} --force"))
            .finish()
            .exits(0)
            .printing(&format!("nobody holds {other}{below}\n"));
    }
    holder.release().quietly();
}

//! Nodes that are deleted, made anew, or have run out of numbers.

use std::time::Duration;

use harness::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use harness::{
    Config, Launch, SHORT_SESSION, STUBBORN, Scene, Server, Signal, Stopwatch, class_path, eventually, is_alive,
};

use super::LAYOUTS;

/// The directory is made anew in between, so that both holders' nodes have one name in all layouts but `universal`.
fn former_holder_spares_the_new_one(layout: &str, wake_with: Signal) {
    let scene = Scene::default();
    let former = scene.hold(&format!("--layout {layout} {SHORT_SESSION}"));
    let guard = former.process.guard();
    former.process.signal(SIGSTOP);
    eventually("the session expires and the parents are swept", || !scene.nodes().exists(scene.root()));
    let holder = scene.hold(&format!("--layout {layout}"));
    former.process.signal(wake_with);
    let outcome = former.process.finish();
    _ = if wake_with == SIGKILL { outcome.dies_of(SIGKILL) } else { outcome.refuses(75, "lost") };
    eventually("the guard has ended", || !is_alive(guard));
    let pids: Vec<_> = scene.list().iter().map(|row| row["pid"].clone()).collect();
    assert_eq!(pids, [holder.process.pid()], "{layout}");
    holder.release().quietly();
}

#[test]
fn neither_a_former_holder_nor_its_guard_touches_the_new_holders_node() {
    std::thread::scope(|scope| {
        for (layout, signal) in LAYOUTS.into_iter().flat_map(|layout| [(layout, SIGCONT), (layout, SIGKILL)]) {
            scope.spawn(move || former_holder_spares_the_new_one(layout, signal));
        }
    });
}

#[test]
fn deleting_the_holders_node_stops_the_job_at_once() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let holder = scene.run(&format!("--layout {layout}"), &format!("exec 9>alive; flock 9; {STUBBORN}")).start();
        scene.await_file("stubborn");
        let dir = if ["sibling", "single"].contains(&layout) { scene.root() } else { &scene.path };
        let node = format!("{dir}/{}", scene.nodes().children(dir)[0]);
        let stopwatch = Stopwatch::start();
        scene.nodes().delete(&node);
        holder.finish().refuses(75, &format!("{node} was deleted"));
        stopwatch.assert_under(Duration::from_secs(1), "stopping the job");
        scene.shell("flock -n alive true").finish().exits(0);
    }
}

#[test]
fn a_waiter_whose_node_was_deleted_does_not_run_out_of_turn() {
    let scene = Scene::default();
    let holder = scene.hold("--layout sequence");
    let (victim, third) = (scene.enqueue("--layout sequence"), scene.enqueue("--layout sequence"));
    scene.nodes().delete(&format!("{}/lock_0000000001", scene.path));
    holder.release();
    third.await_start();
    scene.await_listed(&victim.process);
    assert!(!victim.has_started());
    third.release();
    victim.release();
}

#[test]
fn the_token_rises_when_the_parent_is_made_anew() {
    for layout in LAYOUTS {
        let scene = Scene::default();
        let token = |()| {
            let outcome = scene.run(&format!("--layout {layout}"), "echo $ZKLOCK_TOKEN").finish().exits(0);
            scene.nodes().delete(scene.root());
            outcome.stdout.trim().parse::<u64>().unwrap()
        };
        let tokens = [(); 3].map(token);
        assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{layout}: {tokens:?}");
    }
}

#[test]
fn a_spent_sequence_counter_is_refused_with_a_cure_that_works() {
    let counters = [i32::MAX - 5000, i32::MAX - 1, i32::MAX, i32::MIN, -5];
    let cases = ["universal", "sequence", "sibling"].map(|layout| counters.map(|counter| (layout, counter))).concat();
    let server =
        Server::prepare(Config::default().with_long_sessions().java_option("-Dzookeeper.digest.enabled=false"));
    let scene = Scene::on(server.address());
    let mut prepare = scene.command("java");
    prepare.args(["-XX:TieredStopAtLevel=1", "-Dzookeeper.digest.enabled=false", "-cp", &class_path()]);
    prepare.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/faults/SetCounters.java")).arg(server.data_dir());
    prepare.args(cases.iter().map(|(layout, counter)| format!("/{layout}{counter}={counter}")));
    prepare.arg(format!("/nearly={}", i32::MAX - 20_000)).finish().exits(0);
    server.launch();
    server.await_serving();

    scene.zklock("run -p /nearly true").finish().exits(0);
    for (layout, counter) in cases {
        let dir = format!("/{layout}{counter}");
        let path = if layout == "sibling" { format!("{dir}/job") } else { dir.clone() };
        let run = || scene.zklock(&format!("run -p {path} --layout {layout} echo ran")).finish();
        // The first refusal moves the counter on.
        (0..2).for_each(|_| _ = run().refuses(78, &format!("delete {dir} while it is unused")).printing(""));
        scene.nodes().delete(&dir);
        run().exits(0).printing("ran\n");
    }
}

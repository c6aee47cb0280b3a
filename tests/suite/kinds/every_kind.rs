//! One table of tests, for every kind of lock and every layout.

use std::time::{Duration, Instant};

use harness::{ALONE, Holder, Launch, Op, STUBBORN, Scene, Signal, before_expiry, scene_with_link, step};

use super::stage::Stage;

/// The options of two contenders that exclude each other.
#[derive(Clone, Copy)]
struct Kind {
    own: &'static str,
    rival: &'static str,
    /// What `list` says of `own`: its mode, limit and layout.
    listed: &'static str,
}

macro_rules! table {
    ($($kind:ident: $own:literal, $rival:literal, $listed:literal;)*) => {$(
        mod $kind {
            table!(super::Kind { own: $own, rival: $rival, listed: $listed } =>
                excludes serves_every_waiter tries times_out leaves_on_a_signal stops_at_max_runtime
                outlasts_the_job_when_killed survives_a_lost_reply is_listed);
        }
    )*};
    ($kind:expr => $($test:ident)*) => {$(
        #[test]
        fn $test() {
            let (scene, _permanent_holder) = $kind.scene();
            super::$test(&scene, $kind);
        }
    )*};
}

table! {
    exclusive: "", "", "exclusive null universal";
    reader: "--shared", "--exclusive", "shared null universal";
    writer: "-x", "-s", "exclusive null universal";
    semaphore: "--limit 2", "--limit 2", "semaphore 2 universal";
    three_paths: "-p $LOCK-b -p $LOCK-c", "", "exclusive null universal";
    sequence: "--layout sequence", "--layout sequence", "exclusive null sequence";
    sibling: "--layout sibling", "--layout sibling", "exclusive null sibling";
    single: "--layout single", "--layout single", "exclusive null single";
}

impl Kind {
    /// One of a semaphore's two places is taken throughout.
    fn scene(self) -> (Scene, Option<Holder>) {
        let scene = Scene::default();
        let holder = self.own.contains("--limit").then(|| scene.hold(self.own));
        (scene, holder)
    }

    fn has_queue(self) -> bool {
        !self.own.contains("single")
    }
}

fn excludes(scene: &Scene, kind: Kind) {
    scene.write("job", format!("{ALONE}; sleep 0.02"));
    let repeat = |options| format!("for _ in 1 2 3 4 5 6; do zklock run -p $LOCK {options} sh job || exit; done");
    for worker in [kind.own, kind.rival].map(|options| scene.shell(&repeat(options)).start()) {
        worker.finish().exits(0).quietly();
    }
    scene.assert_no_overlap();
}

/// In order, where there is a queue.
fn serves_every_waiter(scene: &Scene, kind: Kind) {
    let holder = scene.hold(kind.rival);
    let waiters = [(1, kind.own), (2, kind.rival), (3, kind.own), (4, kind.rival)].map(|(number, options)| {
        scene.run(&format!("-v {options}"), &format!("{ALONE}; echo {number} >>order")).start_until(step::WAITING)
    });
    holder.release();
    waiters.into_iter().for_each(|waiter| drop(waiter.finish().exits(0)));
    scene.assert_no_overlap();
    let mut order: Vec<_> = scene.read("order").lines().map(str::to_owned).collect();
    if !kind.has_queue() {
        order.sort();
    }
    assert_eq!(order, ["1", "2", "3", "4"]);
}

fn tries(scene: &Scene, kind: Kind) {
    let (holder, before) = (scene.hold(kind.rival), scene.ephemerals());
    scene.run(&format!("-n {}", kind.own), "echo ran").finish().exits(1).quietly().printing("");
    before_expiry("it has left no node", || scene.ephemerals() == before);
    holder.release();
    scene.run(&format!("-n {}", kind.own), "echo ran").finish().exits(0).quietly().printing("ran\n");
}

fn times_out(scene: &Scene, kind: Kind) {
    let (_holder, before) = (scene.hold(kind.rival), scene.ephemerals());
    let outcome = scene.run(&format!("-w 5 -E 9 {}", kind.own), "echo ran").finish().exits(9).quietly().printing("");
    assert!(outcome.took >= Duration::from_secs(5));
    before_expiry("it has left no node", || scene.ephemerals() == before);
}

fn leaves_on_a_signal(scene: &Scene, kind: Kind) {
    let (holder, before) = (scene.hold(kind.own), scene.ephemerals());
    let waiter = scene.block(kind.rival);
    waiter.process.signal(Signal::SIGTERM);
    waiter.process.finish().dies_of(Signal::SIGTERM);
    before_expiry("the waiter has left no node", || scene.ephemerals() == before);
    let next = scene.block(kind.rival);
    holder.process.signal(Signal::SIGTERM);
    holder.process.finish().dies_of(Signal::SIGTERM);
    next.release();
}

fn stops_at_max_runtime(scene: &Scene, kind: Kind) {
    scene.run(&format!("--max-runtime 0.2 {}", kind.own), "sleep 100").finish().exits(124);
    assert!(scene.admits(kind.rival));
}

fn outlasts_the_job_when_killed(scene: &Scene, kind: Kind) {
    let holder = scene.run(kind.own, &format!("{ALONE}; {STUBBORN}")).start();
    scene.await_file("stubborn");
    let next = scene.run(&format!("-v {}", kind.rival), ALONE).start_until(step::WAITING);
    let killed = Instant::now();
    holder.signal(Signal::SIGKILL);
    next.finish().exits(0);
    scene.assert_no_overlap();
    assert!(killed.elapsed() < Duration::from_secs(25), "the lock stayed until the session expired");
}

fn survives_a_lost_reply(scene: &Scene, kind: Kind) {
    // With the parents in place, the first create is the one that succeeds.
    let parents = if kind.has_queue() { vec!["", "-b", "-c"] } else { vec!["-b"] };
    parents.iter().for_each(|end| scene.nodes().put(&format!("{}{end}", scene.path), b""));
    let undisturbed = scene.hold(kind.own);
    let nodes = scene.ephemerals().len();
    undisturbed.release();

    let (_, proxy, via) = scene_with_link();
    proxy.drop_reply_to(Op::Multi, &scene.path);
    let holder = scene.hold(&format!("{via} {}", kind.own));
    assert_eq!((proxy.faults_sprung(), scene.ephemerals().len()), (1, nodes));
    assert!(!scene.admits(kind.rival));
    holder.release().quietly();
    scene.run(kind.rival, "true").finish().exits(0);
}

fn is_listed(scene: &Scene, kind: Kind) {
    let (holder, waiter) = (scene.hold(kind.own), scene.block(kind.rival));
    let has_row = |keys, row: String| scene.rows(keys).contains(&row);
    let held = format!("/lock {} holding zklock {}", holder.process.pid(), kind.listed);
    assert!(has_row("path pid state client mode limit layout", held), "{:#?}", scene.list());
    assert_eq!(has_row("path pid state", format!("/lock {} waiting", waiter.process.pid())), kind.has_queue());
}

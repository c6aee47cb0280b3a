//! Where one server runs out: of holders, of waiters on one lock, and of connections from one host.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use harness::{Launch, Running, Scene, Server, Signal, class_path, cpu_time, eventually};
use zookeeper_client::CreateMode;

use crate::measure::side_by_side;
use crate::stage::{Stage, create_all, production};

pub fn limits(stage: &Stage) {
    connections();
    holders(&stage.zookeeper, "40s", &[1000, 4000]);
    // Ten times the heartbeats, since one machine cannot run ten times the processes.
    holders(&stage.zookeeper, "4s", &[500, 1000, 1500, 2000, 3000, 4000]);
    for mode in ["--exclusive", "--limit 50", "--shared"] {
        burst_of_waiters(&stage.zookeeper, mode, 4000);
    }
    burst_of_firings(&stage.zookeeper, 4000);
    long_queue(stage);
}

fn connections() {
    const DEFAULT_LIMIT: usize = 60;
    let server = Server::start(production().line(format!("maxClientCnxns={DEFAULT_LIMIT}")));
    let scene = Scene::on(server.address());
    let _holders = [(); DEFAULT_LIMIT].map(|()| scene.hold("--shared"));
    let outcome = scene.run("--shared --connect-timeout 3s", "true").finish().exits(69);
    print!("connection {} from one host: {}", DEFAULT_LIMIT + 1, outcome.stderr);
}

/// Adds holders of separate locks, until some are stopped.
fn holders(server: &Server, session_timeout: &str, counts: &[usize]) {
    let (scene, mut holders) = (Scene::on(server.address()), vec![]);
    let have_ended = |holders: &[Running]| holders.iter().filter(|holder| !holder.is_running()).count();
    for &count in counts {
        while holders.len() < count && have_ended(&holders) == 0 {
            let hold = |number| {
                let words = format!("run --session-timeout {session_timeout} -p $LOCK/{number} sleep 3600");
                scene.zklock(&words).start()
            };
            holders.extend((holders.len()..holders.len() + 100).map(hold));
            eventually("they hold", || {
                scene.nodes().children(&scene.path).len() == holders.len() || have_ended(&holders) > 0
            });
        }
        let (start, before) = (Instant::now(), cpu_time(server.pid()));
        std::thread::sleep(Duration::from_secs(45));
        let busy = cpu_time(server.pid()).saturating_sub(before).div_duration_f64(start.elapsed()) * 100.0;
        let (count, stopped) = (holders.len(), have_ended(&holders));
        let run = side_by_side(50, 1, |_, _| scene.zklock("run -p $LOCK-other /bin/true"))[0];
        println!(
            "{count} holders with {session_timeout} sessions: server at {busy:.0}% of a core, \
             a run takes {run:.1} ms, {stopped} jobs stopped"
        );
        if stopped > 0 {
            break;
        }
    }
    holders.iter().filter(|holder| holder.is_running()).for_each(|holder| holder.signal(Signal::SIGTERM));
    print_complaints(holders);
}

/// Waits for them to end, and counts what they said, numbers apart.
fn print_complaints(contenders: Vec<Running>) {
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in contenders.into_iter().map(Running::finish).filter(|outcome| !outcome.stderr.is_empty()) {
        *counts.entry(outcome.stderr.replace(|c: char| c.is_ascii_digit(), "")).or_default() += 1;
    }
    counts.iter().for_each(|(complaint, count)| print!("  {count} times: {complaint}"));
}

/// All start at once behind a holder, as on a fleet that shares a crontab.
fn burst_of_waiters(server: &Server, mode: &str, count: usize) {
    let scene = Scene::on(server.address());
    let (holder, start) = (scene.hold(""), Instant::now());
    // Uneven jobs, so that a semaphore's holders leave out of order.
    let wait = |_| scene.run(mode, &format!("sleep 0.00{}; echo >>served", fastrand::u8(..10))).start();
    let waiters: Vec<_> = (0..count).map(wait).collect();
    let has_settled = || {
        let ended = waiters.iter().filter(|waiter| !waiter.is_running()).count();
        scene.nodes().children(&scene.path).len() / 3 + ended > count
    };
    while !has_settled() {
        std::thread::sleep(Duration::from_millis(500));
    }
    let queued = start.elapsed();
    holder.release();
    while waiters.iter().any(Running::is_running) {
        std::thread::sleep(Duration::from_millis(500));
    }
    let (served, drained) = (scene.read("served").len(), start.elapsed() - queued);
    println!("{count} waiters at once, {mode}: queued in {queued:.1?}, {served} served in {drained:.1?}");
    print_complaints(waiters);
}

fn burst_of_firings(server: &Server, count: usize) {
    let (scene, start) = (Scene::on(server.address()), Instant::now());
    let hosts: Vec<_> = (0..count).map(|_| scene.run("--once-per month", "echo >>ran").start()).collect();
    print_complaints(hosts);
    println!("{count} firings of one --once-per job: {} ran, in {:.1?}", scene.read("ran").len(), start.elapsed());
}

/// Plain nodes stand in for waiters: the length of the listing is what counts.
fn long_queue(stage: &Stage) {
    let server = Server::start(production());
    stage.warm_up(&server);
    let (scene, mut queued) = (Scene::on(server.address()), 0);
    scene.nodes().put(&scene.path, b"");
    for count in [1000, 9000, 10_000, 100_000] {
        let nodes_of = |waiter: usize| {
            let name = |mark| format!("{}/z1000000{waiter:08x}{mark}", scene.path);
            ["-lock-", "__WRIT__", "__lock__"].map(|mark| (name(mark), vec![], CreateMode::EphemeralSequential))
        };
        create_all(scene.nodes(), (std::mem::replace(&mut queued, count)..count).flat_map(nodes_of));
        let bytes: usize = scene.nodes().children(&scene.path).iter().map(|name| 4 + name.len()).sum();
        let busy = side_by_side(20, 1, |_, _| {
            let mut run = scene.zklock("run -n -E 0 -p $LOCK false");
            run.stderr(std::process::Stdio::null());
            run
        })[0];
        let mut java = scene.command("java");
        java.args(["-cp", &class_path(), "org.apache.zookeeper.ZooKeeperMain", "-server", &server.address()]);
        let java_can_list = java.args(["ls", &scene.path]).finish().stdout.contains("-lock-");
        println!(
            "{count} waiters: a listing of {} KB, a busy run takes {busy:.1} ms, Java can list it: {java_can_list}",
            bytes / 1000
        );
    }
}

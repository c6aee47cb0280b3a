//! Taking the lock: alone, in a race, and in a long queue.

use std::time::{Duration, Instant};

use harness::{Launch, Proxy, Running, eventually};

use crate::measure::{await_quiet, milliseconds, percentile, print_beside_peers, side_by_side};
use crate::stage::{Stage, TOOLS, Tool};

pub fn uncontended(stage: &Stage) {
    let locks = TOOLS.map(|tool| stage.lock_of(tool));
    let run = |which: usize| stage.wrap(TOOLS[which], &locks[which], &["/bin/true"]);
    // Apart, since a peer's start leaves cold caches to whatever runs next.
    let mut medians = side_by_side(1500, 2, |which, _| run(which));
    medians
        .extend((2..TOOLS.len()).flat_map(|peer| side_by_side(if peer == 2 { 200 } else { 30 }, 1, |_, _| run(peer))));
    print_beside_peers("median ms", &medians, f64::min);
}

pub fn throughput(stage: &Stage) {
    let rate = |tool| {
        let (lock, start) = (stage.lock_of(tool), Instant::now());
        let contend = || {
            let mut runs = 0;
            while start.elapsed() < Duration::from_secs(2) {
                milliseconds(&mut stage.wrap(tool, &lock, &["/bin/true"]));
                runs += 1;
            }
            runs
        };
        let runs: usize = std::thread::scope(|scope| {
            [(); 16].map(|()| scope.spawn(contend)).map(|runs| runs.join().unwrap()).iter().sum()
        });
        runs as f64 / start.elapsed().as_secs_f64()
    };
    let rounds = [(); 3].map(|()| TOOLS.map(rate));
    let medians: Vec<_> = (0..TOOLS.len()).map(|which| percentile(&rounds.map(|round| round[which]), 50)).collect();
    print_beside_peers("runs a second, 16 contenders", &medians, f64::max);
}

/// Queues waiters behind a holder, releases it, and returns the milliseconds from each job's start
/// to the next one's, with the jobs' labels in order. A job ends as soon as it has started.
fn drain(
    stage: &Stage,
    tool: Tool,
    count: usize,
    mut on_queued: impl FnMut(&[Running], bool),
) -> (Vec<f64>, Vec<usize>) {
    let (scene, lock) = (&stage.scene, stage.lock_of(tool));
    scene.shell("rm -f gate held stamps; mkfifo gate").finish().exits(0);
    let holder = stage.wrap(tool, &lock, &["sh", "-c", ": >held; read -r _ <gate"]).start();
    scene.await_file("held");
    let mut waiters = vec![];
    for number in 0..count {
        waiters.push(stage.wrap(tool, &lock, &["./stamp", "stamps", &number.to_string()]).start());
        on_queued(&waiters, false);
    }
    await_quiet(&waiters);
    on_queued(&waiters, true);
    scene.write("gate", "\n");
    // Sleeps, so as to take no processor time from the handoffs.
    while scene.read("stamps").lines().count() < count {
        std::thread::sleep(Duration::from_millis(200));
    }
    waiters.into_iter().chain([holder]).for_each(|contender| drop(contender.finish().exits(0)));
    let stamps = scene.read("stamps");
    let parse = |line: &str| {
        line.split_once(' ').map(|(time, label)| (time.parse::<f64>().unwrap(), label.parse::<usize>().unwrap()))
    };
    let (times, labels): (Vec<_>, Vec<_>) = stamps.lines().filter_map(parse).unzip();
    (times.windows(2).map(|pair| (pair[1] - pair[0]) * 1e3).collect(), labels)
}

fn handoffs(stage: &Stage, tool: Tool, rounds: usize) -> Vec<f64> {
    (0..rounds).flat_map(|_| drain(stage, tool, 11, |_, _| ()).0).collect()
}

pub fn handoff(stage: &Stage) {
    let mut gaps = TOOLS.map(|_| vec![]);
    for _ in 0..5 {
        for (tool, gaps) in TOOLS.into_iter().zip(&mut gaps) {
            gaps.extend(handoffs(stage, tool, if matches!(tool, Tool::Consul | Tool::Curator) { 1 } else { 5 }));
        }
    }
    for percent in [50, 99] {
        let figures = gaps.each_ref().map(|gaps| percentile(gaps, percent));
        print_beside_peers(&format!("handoff ms, percentile {percent}"), &figures, f64::min);
    }
}

pub fn round_trips(stage: &Stage) {
    const DELAY_MS: u64 = 20;
    let [near, far] = [(); 2].map(|()| Proxy::to(stage.zookeeper.port));
    far.set_round_trip(Duration::from_millis(DELAY_MS));
    for (case, tool, is_new) in [
        ("floor", Tool::Floor, false),
        ("parent exists", Tool::Zklock, false),
        ("new path, 8 deep", Tool::Zklock, true),
    ] {
        let existing = stage.lock_of(tool).0;
        let medians = side_by_side(40, 2, |which, round| {
            let lock = if is_new { format!("/bench/new-{which}-{round}/3/4/5/6/7/8") } else { existing.clone() };
            stage.wrap(tool, &(lock, [near.port, far.port][which]), &["/bin/true"])
        });
        println!("{case}: {:.1} round trips", (medians[1] - medians[0]) / DELAY_MS as f64);
    }
}

pub fn crowd(stage: &Stage) {
    const WAITERS: usize = 1000;
    let notifications = || {
        let report = stage.zookeeper.ask("mntr");
        report
            .split_once("zk_sum_node_deleted_watch_count\t")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let (few, mut before) = (percentile(&handoffs(stage, Tool::Zklock, 20), 50), 0.0);
    let lock = stage.lock_of(Tool::Zklock).0;
    let (gaps, order) = drain(stage, Tool::Zklock, WAITERS, |waiters, is_complete| {
        let nodes =
            || futures::executor::block_on(stage.scene.nodes().client.check_stat(&lock)).unwrap().unwrap().num_children;
        eventually("the waiter is queued", || nodes() as usize == 3 * (waiters.len() + 1));
        before = if is_complete { notifications() } else { 0.0 };
    });
    let (whole, longest_queue) = (percentile(&gaps, 50), percentile(&gaps[..100], 50));
    println!("served in order: {}", order.is_sorted() && order.len() == WAITERS);
    println!("wake-ups for each release: {:.2}", (notifications() - before) / WAITERS as f64);
    println!("median handoff: {few:.2} ms with 10 waiters, {whole:.2} ms over all {WAITERS} ({:.2}x)", whole / few);
    println!("  over the first 100, with 900 or more waiting: {longest_queue:.2} ms ({:.2}x)", longest_queue / few);
}

//! What holding and waiting cost, and where an ensemble runs out.

use std::time::{Duration, Instant};

use harness::{Launch, Running, cpu_time, eventually};
use zookeeper_client::CreateMode;

use crate::measure::{await_quiet, print_beside_peers, processes_of, side_by_side, status_kib};
use crate::stage::{Stage, TOOLS, Tool};

fn hold(stage: &Stage, tool: Tool) -> Running {
    stage.scene.shell("rm -f held").finish();
    let holder = stage.wrap(tool, &stage.lock_of(tool), &["sh", "-c", "echo $$ >held; exec sleep 3600"]).start();
    stage.scene.await_pid("held");
    holder
}

/// Ends the job, so that its wrapper releases.
fn release(stage: &Stage, holder: Running) {
    harness::send(stage.scene.await_pid("held"), harness::Signal::SIGKILL);
    holder.finish();
}

pub fn memory(stage: &Stage) {
    let figures = TOOLS.map(|tool| {
        let holder = hold(stage, tool);
        std::thread::sleep(Duration::from_secs(3));
        let figures = ["RssAnon", "VmRSS"].map(|field| status_kib(&processes_of(tool, &holder), field));
        release(stage, holder);
        figures
    });
    print_beside_peers("anonymous KiB while holding", &figures.map(|[anonymous, _]| anonymous), f64::min);
    print_beside_peers("resident KiB, shared files included", &figures.map(|[_, resident]| resident), f64::min);
}

pub fn soak(stage: &Stage) {
    let holder = hold(stage, Tool::Zklock);
    let waiter = stage.wrap(Tool::Zklock, &stage.lock_of(Tool::Zklock), &["true"]).start();
    std::thread::sleep(Duration::from_secs(5));
    let pids = [&holder, &waiter].map(|contender| processes_of(Tool::Zklock, contender));
    let used = || pids.each_ref().map(|pids| pids.iter().map(|&pid| cpu_time(pid)).sum::<Duration>());
    let zxid = || {
        i64::from_str_radix(stage.zookeeper.ask("srvr").split_once("Zxid: 0x").unwrap().1.lines().next().unwrap(), 16)
            .unwrap()
    };
    let (start, before, first_zxid) = (Instant::now(), used(), zxid());
    for minute in 0..=10 {
        std::thread::sleep((Duration::from_secs(60) * minute).saturating_sub(start.elapsed()));
        println!(
            "minute {minute}: holder and waiter, anonymous KiB: {:?}",
            pids.each_ref().map(|pids| status_kib(pids, "RssAnon"))
        );
    }
    let percent = |which: usize| (used()[which] - before[which]).div_duration_f64(start.elapsed()) * 100.0;
    println!("share of a core: holder {:.3}%, waiter {:.3}%", percent(0), percent(1));
    println!("writes a second, both together: {:.2}", (zxid() - first_zxid) as f64 / start.elapsed().as_secs_f64());
    release(stage, holder);
    waiter.finish().exits(0);
}

pub fn limits(stage: &Stage) {
    let (scene, lock) = (&stage.scene, stage.lock_of(Tool::Zklock));
    let mut holders = vec![];
    for count in [1000, 4000] {
        while holders.len() < count {
            let batch = holders.len()..holders.len() + 100;
            holders.extend(
                batch.map(|n| {
                    stage.wrap(Tool::Zklock, &(format!("/bench/held/{n}"), lock.1), &["sleep", "3600"]).start()
                }),
            );
            eventually("they hold", || scene.nodes().children("/bench/held").len() == holders.len());
        }
        await_quiet(&holders);
        let (start, before) = (Instant::now(), cpu_time(stage.zookeeper.pid()));
        std::thread::sleep(Duration::from_secs(25));
        let server = cpu_time(stage.zookeeper.pid()).saturating_sub(before).div_duration_f64(start.elapsed()) * 100.0;
        let run = side_by_side(200, 1, |_, _| stage.wrap(Tool::Zklock, &lock, &["/bin/true"]))[0];
        let stopped = holders.iter().filter(|holder| !holder.is_running()).count();
        println!("{count} holders: server at {server:.0}% of a core, a run takes {run:.1} ms, {stopped} jobs stopped");
    }
    for holder in holders {
        holder.signal(harness::Signal::SIGTERM);
        holder.finish();
    }

    // One session's nodes stand in for waiters: the length of the listing is what counts.
    let (nodes, mut queued) = (stage.zookeeper.nodes(), 0);
    for count in [1000, 10_000] {
        for waiter in std::mem::replace(&mut queued, count)..count {
            for mark in ["-lock-", "__WRIT__", "__lock__"] {
                nodes.create(&format!("{}/z1000000{waiter:08x}{mark}", lock.0), b"", CreateMode::EphemeralSequential);
            }
        }
        let busy = side_by_side(20, 1, |_, _| scene.zklock(&format!("run -n -E 0 -p {} false", lock.0)))[0];
        let bytes: usize = nodes.children(&lock.0).iter().map(|name| 4 + name.len()).sum();
        println!("{count} waiters: a listing of {} KB, and a busy run takes {busy:.1} ms", bytes / 1000);
    }
}

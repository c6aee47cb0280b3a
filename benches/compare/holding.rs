//! What holding and waiting cost.

use std::time::{Duration, Instant};

use harness::{Launch, Running, cpu_time};

use crate::measure::{print_beside_peers, processes_of, status_kib};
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

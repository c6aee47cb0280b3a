//! What `--cron` adds to a run, and what it costs to ask about many jobs.

use harness::{Launch, tool};
use jiff::ToSpan;
use jiff::civil::Date;
use zookeeper_client::CreateMode;

use crate::measure::side_by_side;
use crate::stage::{PROGRAMS, Stage, create_all};

pub fn schedules(stage: &Stage) {
    starts(stage);
    many_jobs(stage);
}

fn starts(stage: &Stage) {
    const ROUNDS: usize = 500;
    const SCHEDULES: [[&str; 2]; 4] =
        [["--once-per", "day"], ["--cron", "0 2 * * *"], ["--cron", "0 9,17 * * 1-5"], ["--cron", "0 0 29 2 *"]];
    let scene = &stage.scene;
    // A slot is new only once, so each round has a path of its own, with its parents in place.
    let path = |which: usize, round: usize| format!("/starts/{which}-{round}");
    scene.nodes().put("/starts", b"");
    let paths = (0..SCHEDULES.len() * ROUNDS).map(|n| path(n / ROUNDS, n % ROUNDS));
    let dirs = paths.flat_map(|path| [format!("{path}.runs"), path]);
    create_all(scene.nodes(), dirs.map(|dir| (dir, vec![], CreateMode::Persistent)));
    for what in ["runs", "skips"] {
        let medians = side_by_side(ROUNDS, SCHEDULES.len(), |which, round| {
            let mut run = scene.zklock(&format!("run -q -p {}", path(which, round)));
            run.args(SCHEDULES[which]).arg("/bin/true");
            run
        });
        for ([option, value], median) in SCHEDULES.iter().zip(&medians) {
            println!("{option} '{value}', {what}: {median:.2} ms, {:.3}x --once-per", median / medians[0]);
        }
    }
}

/// Each job has copies of a real run's nodes, for the last 100 days.
fn many_jobs(stage: &Stage) {
    let (scene, nodes) = (&stage.scene, stage.scene.nodes());
    let label = scene.zklock("run -p /sample --cron @daily printenv ZKLOCK_SLOT").env("TZ", "UTC").finish().stdout;
    let today: Date = label.trim().parse().unwrap();
    let [record, latest] = [label.trim(), "latest"].map(|name| nodes.data(&format!("/sample.runs/{name}")));
    for count in [100, 1000, 3000] {
        let top = format!("/jobs{count}");
        nodes.put(&top, b"");
        let job = |dir: String| {
            let days = (0..100).rev().map(|ago| (format!("{dir}/{}", today - ago.days()), record.clone()));
            let children: Vec<_> = days.chain([(format!("{dir}/latest"), latest.clone())]).collect();
            [(dir, vec![])].into_iter().chain(children).map(|(path, data)| (path, data, CreateMode::Persistent))
        };
        create_all(nodes, (0..count).flat_map(|n| job(format!("{top}/{n}.runs"))));
        let medians = side_by_side(15, 3, |which, _| match ["jobs", "check"].get(which) {
            Some(command) => scene.zklock(&format!("{command} {top}")),
            None => {
                let mut kazoo = scene.command(tool("python/bin/python"));
                kazoo.args([&format!("{PROGRAMS}/kazoo_jobs.py"), &scene.servers, &top]);
                kazoo
            }
        });
        for (command, median) in ["jobs", "check"].iter().zip(&medians) {
            println!("{command}, {count} jobs: {median:.1} ms, {:.2}x the pipelined kazoo script", median / medians[2]);
        }
    }
}

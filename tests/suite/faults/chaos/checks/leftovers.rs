//! Checks that the runs have left no process and no node behind, other than the records of scheduled jobs.

use std::fs;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use harness::{Nodes, PATIENCE, Scene};

use super::findings::{Finding, Findings};

/// Reports what is left once guards have cleaned up, sessions have expired, and empty parents have been swept.
pub fn check(scene: &Scene, findings: &Findings) {
    let leftovers = || [processes_in(scene), nodes_below(scene.nodes(), scene.root())].concat();
    let start = Instant::now();
    while !leftovers().is_empty() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(100));
    }
    leftovers().into_iter().for_each(|leftover| findings.add(Finding::Leftover, leftover));
}

/// Lists the processes that work in the scene's directory, as every zklock, guard and job does.
fn processes_in(scene: &Scene) -> Vec<String> {
    let dir = scene.file("").canonicalize().unwrap();
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = processes.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == dir));
    ours.filter_map(|process| fs::read_to_string(process.join("stat")).ok()).collect()
}

/// Lists the nodes below a path. Among run records, which are meant to stay, only ephemeral nodes count.
fn nodes_below(nodes: &Nodes, path: &str) -> Vec<String> {
    let is_ephemeral =
        |path: &str| block_on(nodes.client.check_stat(path)).unwrap().is_some_and(|stat| stat.ephemeral_owner != 0);
    let mut found = vec![];
    for child in nodes.children(path).into_iter().map(|name| format!("{path}/{name}")) {
        found.extend(nodes_below(nodes, &child));
        if !child.contains(".runs") || is_ephemeral(&child) {
            found.push(child);
        }
    }
    found
}

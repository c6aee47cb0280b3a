//! Timing, and tables of the results.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use harness::{Running, children_of, cpu_time};

use crate::stage::{TOOLS, Tool};

pub fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status().unwrap();
    let took = start.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    took.as_secs_f64() * 1e3
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

/// The median time of each of `count` commands. They take turns in random order, so that all meet
/// the same disk and the same neighbours.
pub fn side_by_side(rounds: usize, count: usize, mut command: impl FnMut(usize, usize) -> Command) -> Vec<f64> {
    let (mut samples, mut order) = (vec![vec![]; count], Vec::from_iter(0..count));
    for round in 0..rounds {
        fastrand::shuffle(&mut order);
        order.iter().for_each(|&which| samples[which].push(milliseconds(&mut command(which, round))));
    }
    samples.iter().map(|samples| percentile(samples, 50)).collect()
}

/// Waits until the contenders have gone quiet, which they do once they are queued.
pub fn await_quiet<'a>(contenders: impl IntoIterator<Item = &'a Running>) {
    let contenders: Vec<_> = contenders.into_iter().collect();
    let used = || contenders.iter().map(|contender| cpu_time(contender.pid())).sum::<Duration>();
    loop {
        let before = used();
        std::thread::sleep(Duration::from_millis(100));
        if used().saturating_sub(before)
            < Duration::from_millis(2) + Duration::from_micros(100) * contenders.len() as u32
        {
            return;
        }
    }
}

/// A wrapper's own processes: itself and, for zklock, its guard.
pub fn processes_of(tool: Tool, wrapper: &Running) -> Vec<u32> {
    [wrapper.pid()].into_iter().chain(children_of(wrapper.pid()).into_iter().filter(|_| tool == Tool::Zklock)).collect()
}

/// The sum of one figure of /proc/PID/status, in KiB.
pub fn status_kib(pids: &[u32], field: &str) -> f64 {
    let of = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap()
    };
    pids.iter().map(of).sum()
}

/// A figure for each of [`TOOLS`], and zklock's ratios. `best` picks the better of two.
pub fn print_beside_peers(measure: &str, figures: &[f64], best: fn(f64, f64) -> f64) {
    let each: Vec<_> = TOOLS.iter().zip(figures).map(|(tool, figure)| format!("{tool:?} {figure:.2}")).collect();
    let [floor, zklock, ref peers @ ..] = *figures else { unreachable!() };
    let best_peer = peers.iter().copied().reduce(best).unwrap();
    println!("{measure}: {}", each.join(", "));
    println!("  zklock: {:.2}x the floor, {:.2}x the best peer", zklock / floor, zklock / best_peer);
}

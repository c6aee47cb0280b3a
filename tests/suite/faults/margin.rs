//! Measures the time from the death of a job's last process to the next holder's start.

use std::time::{Duration, Instant};

use harness::{Launch, PATIENCE, Signal, scene_with_link, step};

use super::probe::{AWAIT_END, Probe};
use super::setting;

/// The fault comes as early in the hold as it can: the lease then ends closest to the session's real end.
fn margin(fault: &str, children: usize, session: u64) -> Duration {
    let (scene, link, via) = scene_with_link();
    let (job, next_job) = (Probe::new(&scene), Probe::new(&scene));
    let brood = format!("i=0; while [ $((i += 1)) -le {children} ]; do setsid cat <&8 & done; : >ready");
    let script = format!("{}; {brood}; {AWAIT_END}", job.prologue(6));
    let holder = scene.run(&format!("{via} --session-timeout {session}"), &script).start();
    scene.await_file("ready");
    job.token().unwrap();
    match fault {
        "STOP" => holder.signal(Signal::SIGSTOP),
        "silent link" => link.silence(),
        _ => {}
    }
    let _next = scene.run("-v", &next_job.prologue(6)).start_until(step::WAITING);
    if fault == "KILL" {
        holder.signal(Signal::SIGKILL);
    }
    let start = Instant::now();
    loop {
        Probe::await_news([&job, &next_job]);
        if job.is_alive() && next_job.token().is_some() {
            assert!(!job.is_alive(), "the jobs overlapped");
        }
        if let (Some(died), Some(_)) = (job.died(), next_job.token()) {
            return died.elapsed();
        }
        assert!(start.elapsed() < PATIENCE + Duration::from_secs(session), "the next holder never started");
    }
}

#[test]
#[ignore = "a measurement: see docs/evidence.md"]
fn smallest() {
    let (rounds, session) = (setting("MARGIN_ROUNDS", 10), setting("MARGIN_SESSION", 4));
    let cores = std::thread::available_parallelism().unwrap().get();
    println!("smallest margin in {rounds} rounds, with a session of {session} s");
    for (condition, spinners, children) in [("plain", 0, 1), ("every core busy", cores, 1), ("1,000 processes", 0, 999)]
    {
        let spin = |_| std::process::Command::new("sh").args(["-c", "while kill -0 $PPID; do :; done"]).start();
        let _spinners: Vec<_> = (0..spinners).map(spin).collect();
        for fault in ["KILL", "STOP", "silent link"] {
            let smallest = (0..rounds).map(|_| margin(fault, children, session)).min().unwrap();
            println!("{condition:16} {fault:12} {:7.1} ms", smallest.as_secs_f64() * 1e3);
        }
    }
}

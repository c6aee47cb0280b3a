//! For how long a job goes on beside its successor when its wrapper is killed, stopped or cut off.

use std::time::{Duration, Instant};

use harness::Signal::{SIGKILL, SIGSTOP};
use harness::{Launch, Proxy, is_alive, send};

use crate::stage::{Stage, Tool};

/// How long an overlap is watched.
const WATCHED: Duration = Duration::from_secs(30);

pub fn overlap(stage: &Stage) {
    let trials = [Tool::Zklock, Tool::Etcdctl, Tool::Consul].map(|tool| (tool, stage.lock_of(tool).1));
    std::thread::scope(|scope| {
        let spawn = |(tool, port), fault| {
            scope.spawn(move || format!("{tool:?}, {fault}: {}", trial(stage, tool, port, fault)))
        };
        let results: Vec<_> =
            trials.iter().flat_map(|&tool| ["KILL", "STOP", "silence"].map(|fault| spawn(tool, fault))).collect();
        results.into_iter().for_each(|result| println!("{}", result.join().unwrap()));
    });
}

/// The job is a plain `sleep`, which any signal would end.
fn trial(stage: &Stage, tool: Tool, port: u16, fault: &str) -> String {
    let (scene, name, link) = (&stage.scene, format!("{tool:?}-{fault}"), Proxy::raw_to(port));
    let contend =
        |port, script: &str| stage.wrap(tool, &(format!("/bench/{name}"), port), &["sh", "-c", script]).start();
    let first = contend(link.port, &format!("echo $$ >{name}.first; exec sleep 600"));
    let job = scene.await_pid(&format!("{name}.first"));
    let second = contend(port, &format!(": >{name}.second"));
    std::thread::sleep(Duration::from_secs(2));

    let injected = Instant::now();
    match fault {
        "KILL" => first.signal(SIGKILL),
        "STOP" => first.signal(SIGSTOP),
        _ => link.silence(),
    }
    while !scene.has(&format!("{name}.second")) {
        assert!(injected.elapsed() < Duration::from_secs(300), "{name}: no successor: {}", second.stderr_so_far());
        std::thread::sleep(Duration::from_millis(2));
    }
    let (takeover, mut overlap) = (injected.elapsed(), Duration::ZERO);
    while is_alive(job) && overlap < WATCHED {
        std::thread::sleep(Duration::from_millis(10));
        overlap = injected.elapsed() - takeover;
    }
    let goes_on = is_alive(job);
    if goes_on {
        send(job, SIGKILL);
    }
    format!("successor after {takeover:.2?}, overlap {overlap:.1?}{}", if goes_on { " and going on" } else { "" })
}

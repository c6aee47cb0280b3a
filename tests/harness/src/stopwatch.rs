//! Time limits that hold on a busy machine.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::{BEFORE_EXPIRY, Nodes, Server};

/// About as many process starts and requests as lie on the longest timed path, from a kill to the next job's end.
const PROBES_IN_A_RUN: u32 = 10;
const PROBE_INTERVAL: Duration = Duration::from_millis(20);

/// Times zklock, and meanwhile measures how slow the machine is.
///
/// A thread keeps timing a probe in which zklock has no part: it starts a process, and asks the shared server.
/// A limit is extended by a multiple of the slowest probe. That is a few hundredths of a second on a quiet
/// machine, so a delay in zklock breaks the limit, while load extends it.
pub struct Stopwatch {
    started: Instant,
    /// Dropping this ends the probes.
    stop: Sender<()>,
    slowest_probe: JoinHandle<Duration>,
}

impl Stopwatch {
    pub fn start() -> Self {
        static NODES: LazyLock<Nodes> = LazyLock::new(|| Server::shared().nodes());
        let (nodes, (stop, stopped)) = (&*NODES, mpsc::channel());
        let started = Instant::now();
        let slowest_probe = std::thread::spawn(move || {
            // A probe counts from when it was due, so that a late wake-up of this thread counts too.
            let (mut due, mut slowest) = (started, Duration::ZERO);
            loop {
                assert!(Command::new("true").status().unwrap().success() && nodes.exists("/"));
                slowest = slowest.max(due.elapsed());
                due = Instant::now() + PROBE_INTERVAL;
                if stopped.recv_timeout(PROBE_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return slowest.max(due.elapsed());
                }
            }
        });
        Self { started, stop, slowest_probe }
    }

    /// Asserts that less than `limit` has passed, apart from the machine's own delays.
    #[track_caller]
    pub fn assert_under(self, limit: Duration, what: &str) {
        let took = self.started.elapsed();
        drop(self.stop);
        let allowance = (self.slowest_probe.join().unwrap() * PROBES_IN_A_RUN).min(BEFORE_EXPIRY);
        println!("{what} took {took:.2?}; the limit is {limit:?}, and {allowance:.2?} for load");
        assert!(took < limit + allowance, "{what} took too long");
    }
}

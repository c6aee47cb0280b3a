//! A busy job shares a CPU limit with zklock and its guard, as in a container.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use harness::{Config, CpuLimit, Launch, Outcome, Proxy, Running, Scene, Server, binary, eventually};

use super::probe::Probe;
use super::setting;

/// `busy processes N` or `busy threads N`. All start spinning together, once the last exists.
const BUSY: &str = r#"
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static int gate[2];
static void *spin(void *unused) { char byte; if (read(gate[0], &byte, 1) >= 0) for (;;); return unused; }
int main(int argc, char **argv) {
    pthread_t thread;
    if (argc != 3 || pipe(gate)) return 2;
    for (int i = 1; i < atoi(argv[2]); i++) {
        if (argv[1][0] == 't') { if (pthread_create(&thread, 0, spin, 0)) return 2; }
        else if (fork() == 0) { close(gate[1]); spin(0); }
    }
    close(creat("spinning", 0644));
    close(gate[1]);
    spin(0);
}"#;

/// Who runs zklock, as options of setpriv(1).
const ROOT: &str = "";
const USER: &str = "--reuid 65534 --regid 65534 --clear-groups";
const USER_WITH_SYS_NICE: &str =
    "--reuid 65534 --regid 65534 --clear-groups --inh-caps +sys_nice --ambient-caps +sys_nice";

/// A holder whose job ignores TERM and keeps 200 tasks busy, all within 0.1 CPU.
struct BusyHolder {
    zklock: Running,
    limit: CpuLimit,
    job: Probe,
    link: Proxy,
    scene: Scene,
}

impl BusyHolder {
    fn start(server: &Server, user: &str, tasks: &str, options: &str) -> Self {
        let (scene, link, limit) = (Scene::on(server.address()), Proxy::to(server.port), CpuLimit::new(0.1));
        let job = Probe::new(&scene);
        scene.write("busy.c", BUSY);
        scene.shell("cc -pthread -o busy busy.c && chmod -R a+rwX .").finish().exits(0);
        // Through a descriptor, as the user may not be allowed into the build directory.
        let run = format!("/proc/self/fd/7 run -z {} -p $LOCK {options} -c \"$JOB\"", link.address());
        let mut command = scene.shell(&format!("{}; exec setpriv {user} {run} 7<\"$ZKLOCK\"", limit.enter()));
        let script = format!("{}; exec ./busy {tasks} 200", job.prologue(6));
        let zklock = command.env("ZKLOCK", binary()).env("JOB", script).start();
        scene.await_file("spinning");
        job.token().unwrap();
        Self { zklock, limit, job, link, scene }
    }

    /// Silences the link, and returns the seconds from the job's death to its successor's start, which are
    /// negative for an overlap, and how zklock ended.
    fn cut_off(self) -> (f64, Outcome) {
        self.link.silence();
        let next_job = Probe::new(&self.scene);
        let next = self.scene.run("-v", &next_job.prologue(6)).start();
        next.await_step(harness::step::QUEUED);
        let (start, mut next_started) = (Instant::now(), None);
        let margin = loop {
            Probe::await_news([&self.job]);
            let has_next_started = next_job.token().is_some();
            let (died, now) = (self.job.died(), Instant::now());
            next_started = next_started.or(has_next_started.then_some(now));
            if let (Some(died), Some(started)) = (died, next_started) {
                break (started - start).as_secs_f64() - (died - start).as_secs_f64();
            }
            assert!(
                start.elapsed() < Duration::from_secs(180),
                "the job died after {:?}, and its successor started after {:?}; they said {:?} and {:?}",
                died.map(|died| died - start),
                next_started.map(|started| started - start),
                self.zklock.stderr_so_far(),
                next.stderr_so_far(),
            );
            // Once the job's FIFO has closed, nothing above waits.
            std::thread::sleep(Duration::from_millis(5));
        };
        assert!(self.limit.times_throttled() > 0, "the limit never applied");
        (margin, self.zklock.finish())
    }

    /// Returns zklock's message if it stops the job within `span`.
    fn stop_within(self, span: Duration) -> Option<String> {
        let start = Instant::now();
        while start.elapsed() < span && self.job.is_alive() {
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(self.limit.times_throttled() > 0, "the limit never applied");
        (!self.job.is_alive()).then(|| format!("after {:.0?}: {}", start.elapsed(), self.zklock.finish().stderr.trim()))
    }
}

#[test]
#[ignore = "needs root"]
fn a_busy_job_dies_before_its_successor_starts_as_root() {
    for user in [ROOT, USER_WITH_SYS_NICE] {
        // A silence at the very start leaves the smallest margin.
        let (margin, outcome) = BusyHolder::start(Server::shared(), user, "processes", "").cut_off();
        assert!(margin > 0.0, "the jobs overlapped for {} s", -margin);
        outcome.exits(75);
    }
}

#[test]
#[ignore = "needs root"]
fn a_stop_that_starvation_caused_says_so_as_root() {
    let holder = BusyHolder::start(Server::shared(), USER, "processes", "--session-timeout 8s");
    eventually("the job is stopped", || !holder.job.is_alive());
    holder.zklock.finish().refuses(75, "starved of CPU time");
}

/// Runs `measure` for each of the users that `CPU_USERS` names and each kind of task, side by side.
fn for_each_case(measure: impl Fn(&Server, &str, &str) -> (String, bool) + Sync) {
    let server = Server::start(Config { tick_ms: 2000, ..Config::default() });
    let chosen = std::env::var("CPU_USERS").unwrap_or("root,user".into());
    let users = [("root", ROOT), ("user", USER), ("sys-nice", USER_WITH_SYS_NICE)];
    std::thread::scope(|scope| {
        for (name, user) in users.into_iter().filter(|(name, _)| chosen.split(',').any(|choice| choice == *name)) {
            for tasks in ["processes", "threads"] {
                let (server, measure) = (&server, &measure);
                scope.spawn(move || {
                    let (figures, is_clean) = measure(server, user, tasks);
                    println!("{name}, 200 {tasks}: {figures}");
                    assert!(is_clean || user == USER, "with the right to take priority, nothing may go wrong");
                });
            }
        }
    });
}

/// The silences begin from 0 to 9 s into the job. An early one leaves the smallest margin.
#[test]
#[ignore = "a measurement: see docs/evidence.md"]
fn overlaps() {
    let (trials, lanes) = (setting("CPU_TRIALS", 20), setting("CPU_LANES", 2));
    for_each_case(|server, user, tasks| {
        let next_trial = AtomicU64::new(0);
        let trial = |number: u64| {
            let holder = BusyHolder::start(server, user, tasks, "");
            std::thread::sleep(Duration::from_secs(number % 4 * 3));
            let (margin, outcome) = holder.cut_off();
            (margin, outcome.exits(75).stderr.contains("starved"))
        };
        let lane = || {
            let numbers = std::iter::repeat_with(|| next_trial.fetch_add(1, Ordering::Relaxed));
            numbers.take_while(|&number| number < trials).map(trial).collect::<Vec<_>>()
        };
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let lanes: Vec<_> = (0..lanes).map(|_| scope.spawn(lane)).collect();
            lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
        });
        results.sort_by(|one, other| one.0.total_cmp(&other.0));
        let overlaps = results.iter().filter(|(margin, _)| *margin <= 0.0).count();
        let starved = results.iter().filter(|(_, says_so)| *says_so).count();
        let margins: Vec<_> = results.iter().map(|(margin, _)| margin).collect();
        (format!("{overlaps} overlaps in {trials}; {starved} named starvation; margins {margins:.1?} s"), overlaps == 0)
    });
}

#[test]
#[ignore = "a measurement: see docs/evidence.md"]
fn needless_stops() {
    let span = Duration::from_secs(setting("CPU_SECONDS", 600));
    for_each_case(|server, user, tasks| match BusyHolder::start(server, user, tasks, "").stop_within(span) {
        Some(message) => (format!("stopped {message}"), false),
        None => (format!("not stopped in {span:?}"), true),
    });
}

//! Programs such as `su -c` give an ordinary command a session of its own, which makes no daemon of its leftovers.

use harness::Signal::SIGKILL;
use harness::{Launch, Running, Scene, eventually, is_alive, send};

/// Ways to leave background work, each of which writes its pid to `worker`.
const WORKERS: [&str; 5] = [
    "nohup sleep 120 >/dev/null 2>&1 & echo $! >worker",
    "(sleep 120; :) >/dev/null 2>&1 & echo $! >worker",
    "(cd /; exec sleep 120) >/dev/null 2>&1 & echo $! >worker",
    // As node and Go programs do, this one stops ignoring what its shell had it ignore.
    "env --default-signal=INT,QUIT sleep 120 >/dev/null 2>&1 & echo $! >worker",
    "./forks worker",
];

/// Ways to start a daemon, each of which writes its pid to `daemon`.
const DAEMONS: [&str; 3] = [
    "setsid -f sh -c 'echo $$ >daemon; exec sleep 120'",
    "./forks daemon",
    "/sbin/start-stop-daemon --start --background --make-pidfile --pidfile $PWD/daemon --startas /bin/sleep -- 120",
];

/// `forks worker` leaves a plain forked child, and `forks daemon` one that detaches with a double fork.
const FORKS: &str = r#"
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (fork()) return 0;
    if (argv[1][0] == 'd' && (daemon(1, 0) || fork())) return 0;
    FILE *file = fopen(argv[1], "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    return sleep(120);
}"#;

/// Runs a script through `wrapper`, which finds it in the file `inner`. The script ends once `pid_file` is written.
fn run_through(scene: &Scene, wrapper: &str, script: &str, pid_file: &str) -> Running {
    // The end of a terminal's session sends HUP.
    scene.write("inner", format!("trap '' HUP\n{script}\nuntil [ -s {pid_file} ]; do sleep 0.01; done"));
    let mut command = scene.shell("exec env --default-signal zklock run -p $LOCK -c \"$JOB\"");
    std::fs::remove_file(scene.file(pid_file)).ok();
    command.env("JOB", wrapper).start()
}

fn check(wrapper: &str) {
    let scene = Scene::default();
    scene.write("forks.c", FORKS);
    scene.shell("cc -o forks forks.c && chmod 777 .").finish().exits(0);
    for script in WORKERS {
        let run = run_through(&scene, wrapper, script, "worker");
        let worker = scene.await_pid("worker");
        eventually("zklock decides", || !run.is_running() || run.stderr_so_far().contains("keeping the lock"));
        let is_held = scene.run("-n", "true").finish().status.code() == Some(1);
        send(worker, SIGKILL);
        assert!(is_held, "under `{wrapper}`, `{script}` outlived the lock");
        run.signal(SIGKILL);
        run.finish();
    }
    for script in DAEMONS {
        run_through(&scene, wrapper, script, "daemon").finish().exits(0);
        let daemon = scene.await_pid("daemon");
        assert!(is_alive(daemon), "under `{wrapper}`, `{script}` was killed");
        send(daemon, SIGKILL);
    }
}

#[test]
fn under_a_plain_shell_workers_keep_the_lock_and_daemons_go() {
    check("nohup sh inner");
}

#[test]
fn so_they_do_under_setsid() {
    check("setsid -w sh inner");
}

#[test]
fn so_they_do_under_script() {
    check("script -qec 'sh inner' /dev/null");
}

#[test]
#[ignore = "needs root"]
fn so_they_do_under_su_as_root() {
    check("su -s /bin/sh nobody -c 'sh inner'");
}

#[test]
#[ignore = "needs root"]
fn so_they_do_under_runuser_as_root() {
    check("/sbin/runuser -s /bin/sh nobody -c 'sh inner'");
}

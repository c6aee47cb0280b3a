//! zklock and its guard take priority where they may, and the job keeps the caller's.

use std::fs;

use harness::{
    CpuLimit, Launch, Proxy, Running, Scene, Server, Signal, before_expiry, build_preload, eventually, step,
};

/// The nice value, real-time priority and policy of each of a process's threads.
fn scheduling(pid: u32) -> Vec<[i32; 3]> {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| {
        let stat = fs::read_to_string(thread.unwrap().path().join("stat")).unwrap();
        let fields: Vec<_> = stat.rsplit_once(") ").unwrap().1.split(' ').collect();
        [19, 40, 41].map(|number| fields[number - 3].parse().unwrap())
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(of_thread).collect()
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap().trim().to_owned()
}

/// Starts a holder through `prefix`, and returns it and its job's pid.
fn hold(scene: &Scene, prefix: &str) -> (Running, u32) {
    let run = scene.shell(&format!("exec {prefix} zklock run -p $LOCK -c 'echo $$ >job; exec sleep 120'")).start();
    (run, scene.await_pid("job"))
}

#[test]
#[ignore = "needs root"]
fn every_thread_of_both_outranks_the_job_as_root() {
    let cases = [
        ("", [5, 0, libc::SCHED_OTHER], [-20, 0, libc::SCHED_OTHER]),
        ("chrt --idle 0", [5, 0, libc::SCHED_IDLE], [-20, 0, libc::SCHED_OTHER]),
        ("chrt --fifo 1", [5, 1, libc::SCHED_FIFO], [5, 2, libc::SCHED_FIFO]),
    ];
    for (policy, jobs, ours) in cases {
        let scene = Scene::default();
        let (run, job) = hold(&scene, &format!("nice -n $((5 - $(nice))) {policy}"));
        assert_eq!(scheduling(job), [jobs]);
        let threads = [run.pid(), run.guard()].map(scheduling).concat();
        assert!(threads.iter().all(|&thread| thread == ours), "under {policy:?}: {threads:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn under_a_cpu_limit_a_holder_is_real_time_and_neither_its_job_nor_a_waiter_is_as_root() {
    let policies =
        |run: &Running| [run.pid(), run.guard()].map(scheduling).concat().into_iter().map(|thread| thread[2]);
    for allows_fifo in [false, true] {
        let (scene, limit) = (Scene::default(), CpuLimit::new(0.5));
        if allows_fifo {
            limit.allow_real_time();
        }
        let prefix = format!("sh -c '{}; exec \"$@\"' sh", limit.enter());
        let (run, job) = hold(&scene, &prefix);
        let is_expected = |policy| policy == libc::SCHED_FIFO || (policy == libc::SCHED_DEADLINE && !allows_fifo);
        assert!(policies(&run).all(is_expected), "{:?}", policies(&run).collect::<Vec<_>>());
        assert_eq!(scheduling(job), scheduling(std::process::id())[..1]);
        let waiter = scene.shell(&format!("exec {prefix} zklock run -v -p $LOCK true")).start_until(step::WAITING);
        assert!(policies(&waiter).all(|policy| policy == libc::SCHED_OTHER));
        // The guard starts a thread in order to free the lock.
        run.signal(Signal::SIGKILL);
        before_expiry("the waiter has run", || !waiter.is_running());
        waiter.finish().exits(0);
    }
}

#[test]
#[ignore = "needs root"]
fn under_a_cpu_limit_a_holders_later_look_up_is_real_time_too_as_root() {
    let (scene, limit, link) = (Scene::default(), CpuLimit::new(0.5), Proxy::to(Server::shared().port));
    let source = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <fcntl.h>\n#include <unistd.h>\n\
                  int getaddrinfo(void *a, void *b, void *c, void *d) {\n\
                  if (!access(\"job\", F_OK)) { creat(\"asked\", 0600); for (;;) pause(); }\n\
                  return ((int (*)(void *, void *, void *, void *)) dlsym(RTLD_NEXT, \"getaddrinfo\"))(a, b, c, d); }";
    let (library, port) = (build_preload(&scene.file(""), source), link.port);
    let settings = format!("LD_PRELOAD={} ZKLOCK_SERVERS=localhost:{port}", library.display());
    let (run, _) = hold(&scene, &format!("sh -c '{}; exec env {settings} \"$@\"' sh", limit.enter()));
    drop(link);
    scene.await_file("asked");
    let is_real_time = |thread: &[i32; 3]| thread[2] != libc::SCHED_OTHER;
    before_expiry("all three threads are real-time", || {
        scheduling(run.pid()).into_iter().filter(is_real_time).count() == 3
    });
}

#[test]
#[ignore = "needs root"]
fn the_oom_killer_prefers_the_job_and_only_the_guards_session_is_favoured_as_root() {
    let scene = Scene::default();
    let session = read(std::process::id(), "autogroup");
    let (run, job) = hold(&scene, "choom -n 500 --");
    // Below 0 takes CAP_SYS_RESOURCE, which root lacks in many containers.
    let may_exempt = scene.shell("choom -n -1000 true").finish().status.success();
    let best = if may_exempt { "-1000" } else { "0" };
    eventually("both are protected", || [run.pid(), run.guard()].iter().all(|&pid| read(pid, "oom_score_adj") == best));
    assert!(read(run.guard(), "autogroup").ends_with("nice -20"));
    assert_eq!((read(job, "oom_score_adj"), read(job, "autogroup")), ("500".into(), session));
}

//! Servers that are given by name, and hosts that refuse zklock a thread or a descriptor.

use std::process::Command;
use std::time::Duration;

use harness::{
    Launch, Proxy, Running, Scene, Server, Signal, Stopwatch, binary, build_preload, eventually, free_port, step,
};

const UNTIL_END: &str = ": >started; until [ -e end ]; do sleep 0.05; done";

/// Runs a script on a host that knows only the names in the scene's file `hosts`.
fn with_own_hosts(scene: &Scene, script: &str) -> Command {
    scene.write("nsswitch.conf", "hosts: files\n");
    let mounts = "mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf";
    let mut command = scene.command("unshare");
    command.args(["--mount", "sh", "-c", &format!("{mounts} && {script}")]).env("RESOLV_MULTI", "on");
    command
}

/// Three addresses of the shared server, all with one port, and a scene that calls them `zk.test`.
fn three_addresses() -> (Scene, [Proxy; 3]) {
    let port = free_port();
    let links = [2, 3, 4].map(|last| Proxy::listening_on([127, 0, 0, last], port, Server::shared().port));
    let scene = Scene::on(format!("zk.test:{port}"));
    scene.write("hosts", "127.0.0.2 zk.test\n127.0.0.3 zk.test\n127.0.0.4 zk.test\n");
    (scene, links)
}

fn hold_by_name(scene: &Scene) -> Running {
    with_own_hosts(scene, &format!("exec zklock run -v -p $LOCK -c '{UNTIL_END}'")).start_until(step::ACQUIRED)
}

#[test]
#[ignore = "needs root"]
fn each_address_of_a_name_is_a_server_as_root() {
    let (scene, [first, second, third]) = three_addresses();
    first.silence();
    second.silence();
    let holder = hold_by_name(&scene);
    third.silence();
    second.resume();
    holder.await_steps(step::CONNECTED, 2);
    scene.write("end", "");
    holder.finish().exits(0).saying("(127.0.0.3): session");
}

#[test]
#[ignore = "needs root"]
fn the_last_good_addresses_serve_until_a_name_has_new_ones_as_root() {
    let (scene, [first, _second, _third]) = three_addresses();
    scene.write("hosts", "127.0.0.2 zk.test\n");
    let holder = hold_by_name(&scene);
    scene.write("hosts", "");
    first.cut();
    holder.await_steps(step::CONNECTED, 2);
    drop(first);
    holder.await_step("connection refused");
    scene.write("hosts", "127.0.0.4 zk.test\n");
    holder.await_steps(step::CONNECTED, 3);
    scene.write("end", "");
    holder.finish().exits(0).saying("(127.0.0.4): session");
}

/// A shell line that runs zklock under a limit, as a user who has no other process.
pub fn as_new_user(limit: &str, arguments: &str) -> String {
    let user = fastrand::u32(100_000..2_000_000_000);
    let setpriv = format!("setpriv --reuid {user} --regid {user} --clear-groups");
    format!("chmod -R a+rwX . && exec {setpriv} prlimit {limit} /proc/self/fd/7 {arguments} 7<'{}'", binary().display())
}

/// Cuts a holder's connection while its user may start no more processes or threads, and expects it back.
pub fn assert_reconnects_without_threads(scene: &Scene, link: &Proxy, options: &str) {
    let run = format!("run -v -z localhost:{} {options} -p $LOCK sleep 120", link.port);
    let holder = scene.shell(&as_new_user("--nproc=50", &run)).start_until(step::ACQUIRED);
    // A pool of threads may keep an idle one for a moment.
    harness::throughout(Duration::from_secs(1), "it holds", || holder.is_running());
    let user = std::os::unix::fs::MetadataExt::uid(&std::fs::metadata(format!("/proc/{}", holder.pid())).unwrap());
    let lower =
        format!("setpriv --reuid {user} --regid {user} --clear-groups prlimit --nproc=1 --pid {}", holder.pid());
    scene.shell(&lower).finish().exits(0);
    for connections in 2..=3 {
        link.cut();
        holder.await_steps(step::CONNECTED, connections);
    }
    holder.signal(Signal::SIGTERM);
    holder.finish().dies_of(Signal::SIGTERM);
}

#[test]
#[ignore = "needs root"]
fn a_holder_reconnects_by_name_when_no_thread_can_be_had_as_root() {
    assert_reconnects_without_threads(&Scene::default(), &Proxy::to(Server::shared().port), "");
}

#[test]
#[ignore = "needs root"]
fn every_low_limit_gives_71_and_one_line_as_root() {
    let scene = Scene::on(format!("localhost:{}", Server::shared().port));
    for (command, limit, values) in [("run -w 20 -p $LOCK true", "nproc", 1..=7), ("list $LOCK", "nproc", 1..=4)]
        .into_iter()
        .chain([("run -w 20 -p $LOCK true", "nofile", 4..=20), ("list $LOCK", "nofile", 4..=12)])
    {
        let statuses = values.map(|value| {
            let outcome = scene.shell(&as_new_user(&format!("--{limit}={value}"), command)).finish();
            if outcome.status.success() { 0 } else { outcome.refuses(71, "zklock: ").status.code().unwrap() }
        });
        let statuses: Vec<_> = statuses.collect();
        assert!(statuses.starts_with(&[71]) && statuses.ends_with(&[0]), "{command} under {limit}: {statuses:?}");
    }
}

#[test]
fn a_user_database_that_hangs_holds_up_neither_a_signal_nor_a_limit() {
    let scene = Scene::default();
    let source = "#include <fcntl.h>\n#include <unistd.h>\nuid_t geteuid(void) { return 1987654321; }\n\
                  int getpwuid_r(void) { creat(\"asked\", 0600); for (;;) pause(); }";
    let library = build_preload(&scene.file(""), source);
    let run = |options| scene.run(options, "zklock list $LOCK").env("LD_PRELOAD", &library).start();

    let signalled = run("");
    eventually("the database is asked", || scene.has("asked"));
    signalled.signal(Signal::SIGTERM);
    signalled.finish().dies_of(Signal::SIGTERM);
    assert!(run("").finish().exits(0).stdout.contains(" 1987654321 "));

    let (_holder, stopwatch) = (scene.hold(""), Stopwatch::start());
    run("-w 3").finish().exits(1);
    stopwatch.assert_under(Duration::from_secs(4), "the wait");
}

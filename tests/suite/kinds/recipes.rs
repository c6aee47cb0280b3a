//! The recipes of docs/locks.md, run as they are printed there.

use std::process::Command;

use harness::{Launch, Scene, Signal, eventually};

use super::stage::{Stage, peak, scripted};

/// The first code block under a heading, with its lock moved to the scene's.
fn recipe(scene: &Scene, heading: &str) -> String {
    recipe_in(include_str!("../../../docs/locks.md"), scene, heading)
}

pub fn recipe_in(page: &str, scene: &Scene, heading: &str) -> String {
    let section = page.split_once(&format!("### {heading}\n")).unwrap().1;
    let block = section.split("```").nth(1).unwrap().split_once('\n').unwrap().1;
    block.replace("/lock/", &format!("{}/", scene.root())).replace("/usr/local/bin/", "")
}

/// Another process writes the program: a file that one of our threads has open for writing cannot be run.
pub fn install(scene: &Scene, name: &str, text: &str) {
    scene.write("source", text);
    scene.shell(&format!("install -D source bin/{name}")).finish().exits(0);
}

pub fn shell(scene: &Scene, script: &str) -> Command {
    scene.shell(&format!("PATH=$PWD/bin:$PATH\n{script}"))
}

fn a_script_runs_under_its_lock(heading: &str) {
    let scene = scripted();
    install(&scene, "report", &recipe(&scene, heading));
    install(&scene, "build-report", "#!/bin/sh\nprintf '<%s>' \"$@\"; touch in; sh await end; exit 42");
    let first = shell(&scene, "report 'a b' '' --help").start();
    scene.await_file("in");
    let second = shell(&scene, "report -n").start();
    eventually("the second waits", || scene.rows("path state") == ["/report holding", "/report waiting"]);
    scene.touch("end");
    first.finish().exits(42).quietly().printing("<a b><><--help>");
    second.finish().exits(42).quietly().printing("<-n>");
}

#[test]
fn a_script_that_wraps_itself() {
    a_script_runs_under_its_lock("A script that wraps itself");
}

#[test]
fn a_bash_script_that_wraps_itself() {
    let scene = Scene::default();
    let script = recipe(&scene, "A script that wraps itself").replace("#!/bin/sh", "#!/bin/bash");
    install(&scene, "report", &script.replace("build-report", "words=(only in bash); echo \"${words[2]}\""));
    shell(&scene, "report now").finish().exits(0).quietly().printing("bash now\n");
}

#[test]
fn a_shebang_line() {
    a_script_runs_under_its_lock("A shebang line");
}

#[test]
fn a_rolling_restart() {
    let scene = scripted();
    install(&scene, "systemctl", "#!/bin/sh\necho +host >>log");
    install(&scene, "curl", "#!/bin/sh\n[ -e healthy ] && echo -host >>log");
    let hosts = [(); 5].map(|()| shell(&scene, &recipe(&scene, "A rolling restart, two hosts at a time")).start());
    eventually("two restart and three wait", || scene.list().len() == 5 && scene.read("log").lines().count() >= 2);
    scene.touch("healthy");
    hosts.into_iter().for_each(|host| drop(host.finish().exits(0).quietly()));
    assert_eq!((scene.read("log").lines().count(), peak(&scene.read("log"))), (10, 2));
}

/// The test plays systemd's part: it runs `ExecStart`, and for `KillMode=mixed` sends TERM to that process alone.
#[test]
fn one_active_daemon() {
    let scene = scripted();
    let unit = recipe(&scene, "One active instance of a daemon");
    assert!(unit.contains("\nKillMode=mixed\n") && unit.contains("\nRestart=always\n"));
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let daemon = "#!/bin/sh\ntrap 'sleep 0.2; echo down >>log; exit' TERM; echo up >>log; while sleep 0.02; do :; done";
    install(&scene, "scheduler", daemon);
    let active = shell(&scene, &format!("exec {start}")).start();
    eventually("one is active", || scene.read("log") == "up\n");
    let standby = shell(&scene, &format!("exec {start}")).start();
    scene.await_listed(&standby);
    active.signal(Signal::SIGTERM);
    active.finish().exits(0).quietly();
    eventually("the standby takes over", || scene.read("log").lines().count() == 3);
    assert_eq!(scene.read("log"), "up\ndown\nup\n");
}

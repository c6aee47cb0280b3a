//! The recipes of docs/reservations.md, run as they are printed there.

use harness::{Launch, Scene, eventually};

use crate::kinds::recipes::{install, recipe_in, shell};
use crate::kinds::stage::{Stage, scripted};

pub fn recipe(scene: &Scene, heading: &str) -> String {
    recipe_in(include_str!("../../../docs/reservations.md"), scene, heading)
}

/// A stand-in for a step, which notes its name and whether the lock is held.
fn install_step(scene: &Scene, name: &str) {
    let lock = format!("{}/deploy", scene.root());
    install(
        scene,
        name,
        &format!("#!/bin/sh\nzklock status {lock} >/dev/null; echo {name} $? >>log; [ ! -e fail-{name} ]"),
    );
}

#[test]
fn a_section_of_a_script() {
    for (failing, status, log) in
        [("none", 0, "build 0\nmigrate 1\nswitch-traffic 1\nnotify 0\n"), ("migrate", 1, "build 0\nmigrate 1\n")]
    {
        let scene = scripted();
        ["build", "migrate", "switch-traffic", "notify"].iter().for_each(|name| install_step(&scene, name));
        scene.touch(&format!("fail-{failing}"));
        shell(&scene, &recipe(&scene, "A section of a script")).finish().exits(status).quietly();
        assert_eq!((scene.read("log").as_str(), scene.list().len()), (log, 0));
    }
}

#[test]
fn a_pipeline_of_separate_steps() {
    let scene = scripted();
    ["migrate", "deploy"].iter().for_each(|name| install_step(&scene, name));
    let pipeline = recipe(&scene, "A pipeline of separate steps");
    let steps: Vec<_> = pipeline.lines().filter_map(|line| line.trim().strip_prefix("- zklock ")).collect();
    let owner = pipeline.lines().find_map(|line| line.trim().strip_prefix("ZKLOCK_OWNER: ")).unwrap();
    let start = |step: &str, id| {
        shell(&scene, &format!("export ZKLOCK_OWNER={owner}; zklock {step}"))
            .env("CI", "true")
            .env("CI_PIPELINE_ID", id)
            .start()
    };
    start(steps[0], "1").finish().exits(0);
    let other = start(steps[0], "2");
    other.await_step("held by reservation 'pipeline-1'");
    steps[1..].iter().for_each(|step| _ = start(step, "1").finish().exits(0).quietly());
    other.finish().exits(0);
    assert_eq!((scene.read("log").as_str(), scene.rows("owner")), ("migrate 1\ndeploy 1\n", vec!["pipeline-2".into()]));
}

#[test]
fn a_freeze() {
    let scene = scripted();
    let lines = recipe(&scene, "A freeze");
    let [freeze, look, thaw] = lines.lines().collect::<Vec<_>>()[..] else { panic!("{lines}") };
    let deploy = || scene.zklock(&format!("run -n -p {}/deploy true", scene.root())).finish();
    scene.shell(freeze).finish().exits(0);
    deploy().exits(1);
    assert!(scene.shell(look).finish().exits(1).stdout.contains("year-end close"));
    scene.shell(thaw).finish().exits(0);
    deploy().exits(0);
}

#[test]
fn a_rolling_reboot_halts_when_two_hosts_stay_unhealthy() {
    let scene = scripted();
    install(&scene, "hostname", "#!/bin/sh\necho $HOST");
    install(&scene, "reboot", "#!/bin/sh\necho $HOST >>rebooted");
    install(&scene, "curl", "#!/bin/sh\n[ -e healthy-$HOST ]");
    let script = recipe(&scene, "A rolling reboot");
    let (before, at_boot) = script.split_once("\n\n").unwrap();
    let on = |host: &str, script| shell(&scene, script).env("HOST", host).start();
    let rebooted = || scene.read("rebooted").lines().map(String::from).collect::<Vec<_>>();
    let starts = ["a", "b", "c", "d"].map(|host| on(host, before));
    let is_halted_after = |count| {
        let waiting = starts.iter().filter(|start| start.is_running()).count();
        rebooted().len() == count && waiting == 4 - count && scene.list().len() == 2 + waiting
    };
    eventually("two reboot and two wait", || is_halted_after(2));
    let [_sick, sound] = [0, 1].map(|index| on(&rebooted()[index], at_boot));
    scene.touch(&format!("healthy-{}", rebooted()[1]));
    sound.finish().exits(0).quietly();
    eventually("the third reboots", || is_halted_after(3));
    let _sick_too = on(&rebooted()[2], at_boot);
    harness::throughout(std::time::Duration::from_secs(2), "the last waits", || rebooted().len() == 3);
}

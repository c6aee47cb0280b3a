//! The manual's fencing example, as it stands there.

use harness::{Launch, Scene, eventually};

#[test]
fn the_example_refuses_a_former_holders_late_write() {
    let manual = include_str!("../../../docs/guarantees.md");
    let section = manual.split_once("\n## Fencing\n").unwrap().1;
    let blocks: Vec<_> = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let [set_up, script, use_it, ..] = blocks[..] else { panic!("the section has three blocks of shell") };
    let scene = Scene::default();
    scene.write("publish", script);
    scene.shell(set_up).finish().exits(0).quietly();

    // What no wrapper can cover: a daemon that writes for a job that has ended.
    let daemon =
        "mkfifo wake; exec 8<>wake; setsid sh -c 'timeout 60 head -1 <&8; sh publish 6 2>said; echo $? >status' &";
    scene.run("", &format!("sh publish 5 || exit; {daemon}")).finish().exits(0);
    scene.shell(&use_it.replace("/lock/release", "$LOCK")).finish().exits(0).quietly();
    scene.write("wake", "\n");
    eventually("the daemon has tried", || scene.read("status").ends_with('\n'));

    assert_eq!((&*scene.read("status"), &*scene.read("said")), ("1\n", "a later holder has written\n"));
    scene.shell("sqlite3 site.db 'SELECT version FROM live'").finish().printing("7\n");
}

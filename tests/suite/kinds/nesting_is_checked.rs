//! Only a descendant of the holder's job is nested, whatever its environment says.

use harness::{Launch, Scene, step};

use super::stage::{Stage, scripted};

const WITH_SAVED: &str = ". ./saved; zklock run -n -p $LOCK echo ran";

#[test]
fn a_copy_of_the_job_s_environment_gives_nothing() {
    let scene = scripted();
    let _outer = scene.run("", "export -p >saved; touch in; sh await end").start();
    scene.await_file("in");
    scene.shell(WITH_SAVED).finish().exits(1).quietly();
    // Nor in the job of another lock.
    scene.zklock("run -p $LOCK-b -c").arg(WITH_SAVED).finish().exits(1).quietly();
}

#[test]
fn a_daemon_left_by_a_finished_job_queues_like_anyone() {
    let scene = scripted();
    scene.write("daemon", "touch in; sh await go; zklock run -n -p $LOCK true; echo $? >status");
    scene.run("", "setsid -f sh daemon; sh await in").finish().exits(0);
    let _holder = scene.hold("");
    scene.touch("go");
    assert_eq!(scene.await_pid("status"), 1);
}

/// A chroot is as separate as another ensemble.
#[test]
fn the_same_path_elsewhere_is_another_lock() {
    let scene = Scene::default();
    let chroot = format!("{}/elsewhere", scene.root());
    scene.nodes().put(&chroot, b"");
    let elsewhere = format!("-z {}{chroot}", scene.servers);
    let _holder = scene.hold(&elsewhere);
    scene.run("", &format!("zklock run {elsewhere} -n -p $LOCK echo ran")).finish().exits(1).quietly();
}

#[test]
fn a_sibling_lock_is_not_lent_by_a_holder_of_another_layout() {
    let scene = scripted();
    let holder = scene.hold("--layout sibling");
    let outer = scene.run("", "zklock run -v --layout sibling -p $LOCK echo ran").start_until(step::WAITING);
    // It is no cycle either, though one path names both locks.
    harness::throughout(std::time::Duration::from_millis(500), "it waits", || outer.is_running());
    holder.release();
    outer.finish().exits(0).printing("ran\n");
}

#[test]
fn a_garbled_variable_does_no_harm() {
    let scene = Scene::default();
    for value in ["", "{", r#"[{"path":"x","token":1}]"#, r#"[{"path":"/a//b\u0000","token":-1}]"#] {
        let mut run = scene.run("", r#"ZKLOCK_HELD=$VALUE zklock run -n -p $LOCK echo ran"#);
        run.env("VALUE", value).env("ZKLOCK_HELD", value).finish().exits(0).quietly().printing("ran\n");
    }
}

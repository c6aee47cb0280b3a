//! The job finds the world as the caller left it, however odd that is.

use harness::{Launch, Scene, binary};

#[test]
fn the_job_has_none_of_zklocks_descriptors_and_closed_ones_stay_closed() {
    let scene = Scene::default();
    scene.write(
        "show",
        "for fd in $(seq 0 30); do [ ! -e /proc/$$/fd/$fd ] || open=\"$open $fd\"; done; echo $open >&5",
    );
    for closed in ["", "<&-", "<&- >&- 2>&-"] {
        let show = |wrapper| scene.shell(&format!("{wrapper} sh show 5>&1 {closed}")).finish();
        show("zklock run -v -p $LOCK").exits(0).printing(&show("").stdout);
    }
}

#[test]
fn the_job_stays_in_the_callers_process_group_and_session() {
    let scene = Scene::default();
    let show = "cut -d ' ' -f 5,6 /proc/self/stat";
    let both = scene.shell(&format!("{show}; zklock run -p $LOCK {show}")).finish().stdout;
    assert!(matches!(both.lines().collect::<Vec<_>>()[..], [outside, inside] if outside == inside), "{both}");
}

#[test]
fn an_ordinary_user_with_no_environment_and_a_full_stderr() {
    let scene = Scene::default();
    let user = if nix::unistd::geteuid().is_root() { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    // Through a descriptor, as that user may not be allowed into the build directory.
    let run = "env -i /proc/self/fd/7 run -v -z $ZKLOCK_SERVERS -p $LOCK sh -c 'echo ran; exit 42'";
    let script = format!("cd /; {user} {run} 7<'{}' 2>/dev/full", binary().display());
    scene.shell(&script).finish().exits(42).printing("ran\n");
}

#[test]
fn a_stderr_that_nobody_reads_any_more_does_no_harm() {
    let scene = Scene::default();
    let script = "mkfifo pipe; exec 6<>pipe 2>pipe 6<&-; zklock run -v -p $LOCK sh -c 'exit 42'";
    scene.shell(script).finish().exits(42);
}

#[test]
fn the_environment_gains_only_zklocks_variables() {
    let scene = Scene::default();
    let script = r"export ODD=$(printf '\377'); env | sort >before; zklock run -p $LOCK env | sort | comm -3 before - | cut -d= -f1";
    scene.shell(script).finish().printing("\tZKLOCK_HELD\n\tZKLOCK_PATH\n\tZKLOCK_TOKEN\n");
}

//! The job finds the world as the caller left it, however odd that is.

use harness::{Launch, SHORT_SESSION, Scene, binary, step};

/// Shell that writes to the FIFO `pipe` until it is full.
const FILL_PIPE: &str = "dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null";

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

#[test]
fn a_blocked_stderr_does_not_cost_the_job_its_lease() {
    let scene = Scene::default();
    // The job fills the pipe, so the note about its worker cannot be written until someone reads.
    let job = format!("{FILL_PIPE}; (sleep 10; touch survived) &");
    let script = &format!("mkfifo pipe; exec 6<>pipe; exec zklock run {SHORT_SESSION} -p $LOCK -c \"$JOB\" 2>pipe");
    let run = scene.shell(script).env("JOB", job).start();
    scene.await_file("survived");
    scene.shell("grep -aq 'keeping the lock' pipe").finish().exits(0);
    run.finish().exits(0);
}

#[test]
fn a_blocked_stderr_delays_neither_the_record_nor_the_release() {
    let scene = Scene::default();
    let job = format!("{FILL_PIPE}; touch full");
    let script = "mkfifo pipe; exec 6<>pipe; exec zklock run -v -p $LOCK --once key -c \"$JOB\" 2>pipe";
    let run = scene.shell(script).env("JOB", job).start();
    scene.await_file("full");
    // A record or a release that came only with the session's expiry would make these wait for 40 s.
    scene.run("-w 25 --once key", "echo ran again").finish().exits(0).printing("");
    scene.run("-w 25", "true").finish().exits(0);
    scene.shell(&format!("grep -aq '{}' pipe", step::CLOSED)).finish().exits(0);
    run.finish().exits(0);
}

#[test]
#[ignore = "needs root"]
fn a_worker_that_proc_hides_keeps_the_lock_as_root() {
    let scene = Scene::default();
    // A program that its user may not read is hidden as a setuid one is.
    let prepare = "chmod 777 .; install -m 711 /bin/sleep hidden; mount -t proc -o hidepid=2 proc /proc";
    let run =
        "setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/7 run -p $LOCK -c './hidden 6 & sleep 2'";
    let script = format!("{prepare}; {run} 7<'{}'", binary().display());
    let outcome = scene.command("unshare").args(["--mount", "sh", "-c", &script]).finish();
    outcome.refuses(0, "a hidden process");
}

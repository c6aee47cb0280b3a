//! What a user of flock(1) expects. Each test also runs against the real one.

use harness::Launch;

use super::with_both;

#[test]
fn the_status_is_the_jobs() {
    with_both(|_, shell| drop(shell("$WRAP $ON sh -c 'exit 42'").finish().exits(42).quietly().printing("")));
}

#[test]
fn a_killed_job_shows_as_its_signal() {
    with_both(|_, shell| drop(shell("$WRAP $ON sh -c 'kill -USR1 $$'; echo $?").finish().printing("138\n")));
}

#[test]
fn arguments_arrive_byte_for_byte() {
    with_both(|scene, shell| {
        shell(r#"$WRAP $ON printf '[%s]' 'a b' '"q"' '' --help -v -- -n "$(printf '\377\376')" >out"#)
            .finish()
            .exits(0);
        assert_eq!(std::fs::read(scene.file("out")).unwrap(), b"[a b][\"q\"][][--help][-v][--][-n][\xff\xfe]");
    });
}

#[test]
fn piped_data_passes_through() {
    with_both(|_, shell| {
        drop(shell("head -c 3000000 /dev/zero | $WRAP $ON cat | wc -c").finish().printing("3000000\n"))
    });
}

#[test]
fn a_string_runs_in_the_users_shell() {
    with_both(|_, shell| {
        shell("$WRAP $ON -c 'echo $0 && exit 3'").finish().exits(3).printing("/bin/sh\n");
        shell("SHELL=/bin/bash $WRAP $ON -c 'echo $0'").finish().exits(0).printing("/bin/bash\n");
    });
}

#[test]
fn a_script_without_a_shebang_runs() {
    with_both(|_, shell| drop(shell("echo 'echo hi' >s; chmod +x s; $WRAP $ON ./s").finish().printing("hi\n")));
}

#[test]
fn busy_is_a_silent_status() {
    with_both(|scene, shell| {
        let _holder = shell("exec $WRAP $ON sh -c 'touch held; exec sleep 120'").start();
        scene.await_file("held");
        for (options, status) in [("-n", 1), ("-w 0", 1), ("-w 4.5", 1), ("--timeout 4.5 -E 9", 9), ("-x -n -E 0", 0)] {
            shell(&format!("$WRAP {options} $ON touch ran")).finish().exits(status).quietly();
        }
        assert!(!scene.has("ran"));
    });
}

#[test]
fn a_conflict_status_past_255_is_a_usage_error() {
    with_both(|_, shell| drop(shell("$WRAP -E 600 $ON true").finish().exits(64)));
}

#[test]
fn the_job_has_the_callers_descriptors_and_umask() {
    with_both(|scene, shell| {
        shell("umask 027; $WRAP $ON sh -c 'umask >&7' 7>seven").finish().exits(0);
        assert_eq!(scene.read("seven"), "0027\n");
    });
}

#[test]
fn a_background_worker_keeps_the_lock() {
    with_both(|scene, shell| {
        let first = shell("mkfifo gate; $WRAP $ON sh -c '(read -r _ <gate) & touch started'").start();
        scene.await_file("started");
        shell("$WRAP -w 4.5 $ON true").finish().exits(1);
        shell("echo >gate; $WRAP $ON true").finish().exits(0);
        first.finish().exits(0);
    });
}

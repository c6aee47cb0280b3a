//! One line that names the cause, the contract's status, no job and no node.

use std::time::Duration;

use harness::{Launch, Scene, Stopwatch, free_port, scene_with_link};

#[test]
fn bad_options_are_usage_errors() {
    let scene = Scene::default();
    let long = "x".repeat(1025);
    for (options, cause) in [
        ("", "--path"),
        ("-p relative", "must start with '/'"),
        ("-p /", "root"),
        ("-p $LOCK/../b", "'..'"),
        ("-p $LOCK/\u{1b}[2J", "U+001B"),
        ("-p $LOCK/🔒", "U+1F512"),
        ("-p /zookeeper/x", "reserved"),
        (&format!("-p /{long}"), "at most 1024 bytes"),
        (&format!("-p $LOCK --note {long}"), "at most 1024 bytes"),
        ("-p $LOCK -w soon", "duration"),
        ("-p $LOCK -w -1", "duration"),
        ("-p $LOCK -w nan", "duration"),
        ("-p $LOCK --max-runtime 1e300", "duration"),
        ("-p $LOCK --kill-after 500years", "100 years"),
        ("-p $LOCK --session-timeout 0", "from 1s"),
        ("-p $LOCK -E 600", "0..=255"),
        ("-p $LOCK -E -1", "0..=255"),
        ("-p $LOCK --leftovers some", "wait-all"),
        ("-p $LOCK --wiat 3", "--wait"),
        ("-p $LOCK -c true", "cannot be used with"),
        ("-p $LOCK -z a:port", "no port"),
        ("-p $LOCK -z a,,b", "empty"),
        ("-p $LOCK -z ::1", "brackets"),
    ] {
        let refusal = scene.zklock(&format!("run {options} -- touch ran")).finish().refuses(64, cause);
        assert!(!refusal.stderr.contains('\u{1b}'));
    }
    scene.zklock("run -p $LOCK").finish().refuses(64, "COMMAND");
    scene.zklock("run -p $LOCK -c").arg(" ").finish().refuses(64, "empty");
    assert!(!scene.has("ran") && !scene.nodes().exists(scene.root()));
}

#[test]
fn a_command_that_cannot_run_takes_no_lock() {
    let scene = Scene::default();
    scene.write("dir/plain", "true");
    for (command, status, cause) in [
        ("no-such-program", 127, "not found"),
        ("./missing", 127, "not found"),
        ("", 127, "not found"),
        ("login --password hunter2", 127, "needs -c"),
        ("PASSWORD=hunter2", 127, "not found"),
        ("dir/plain", 126, "Permission denied"),
        ("./dir", 126, "directory"),
    ] {
        let refusal = scene.zklock("run -p $LOCK --").arg(command).finish().refuses(status, cause);
        assert!(!refusal.stderr.contains("hunter2"));
    }
    assert!(!scene.nodes().exists(scene.root()));
}

#[test]
fn a_missing_interpreter_is_named_before_a_slot_is_claimed() {
    let scene = Scene::default();
    let run = |script: &str| {
        scene.write("script", script);
        scene.shell("chmod +x script; zklock run -p $LOCK --once-per day ./script").finish()
    };
    for script in ["#!/bin/sh\r\ntrue\r\n", "#! /no/such/sh -e\n", "#!/no/such/sh"] {
        run(script).refuses(127, "interpreter");
    }
    assert!(!scene.nodes().exists(scene.root()));
    run("#! \t/bin/sh -e\necho ran\n").exits(0).printing("ran\n");
    for script in ["#!\ntrue\n".into(), format!("#!{}\ntrue\n", "/long".repeat(60))] {
        run(&script).exits(0);
    }
}

#[test]
fn a_guard_that_the_system_refuses_a_timer_is_no_lost_lock() {
    let scene = Scene::default();
    scene.shell("prlimit --sigpending=0 zklock run -p $LOCK touch ran").finish().refuses(71, "cannot guard the job");
    assert!(!scene.has("ran"));
    scene.assert_no_nodes();
}

#[test]
fn without_servers_the_ways_to_set_them_are_named() {
    let scene = Scene::default();
    let refusal = scene.run("--config /dev/null", "touch ran").env_remove("ZKLOCK_SERVERS").finish();
    refusal.refuses(78, "--servers").saying("ZKLOCK_SERVERS").saying("config");
    assert!(!scene.has("ran"));
}

#[test]
fn a_closed_or_silent_port_gives_69_within_the_connect_timeout() {
    let (_, silent, _) = scene_with_link();
    silent.silence();
    for (address, cause) in [(format!("127.0.0.1:{}", free_port()), "refused"), (silent.address(), "no answer")] {
        let scene = Scene::on(&address);
        let stopwatch = Stopwatch::start();
        let took = scene.run("--connect-timeout 3s", "touch ran").finish().refuses(69, &address).saying(cause).took;
        stopwatch.assert_under(Duration::from_secs(4), "giving up");
        assert!(took >= Duration::from_secs(3), "{took:?}");
        assert!(!scene.has("ran"));
    }
}

//! Options, the environment and config files.

use std::process::Command;

use harness::{Launch, Scene, step};

const USER_FILE: &str = ".config/zklock/config.toml";

/// `zklock list -v`, with no servers in the environment.
fn list(scene: &Scene, options: &str) -> Command {
    let mut command = scene.zklock(&format!("list $LOCK -v {options}"));
    command.env_remove("ZKLOCK_SERVERS");
    command
}

fn config(scene: &Scene, file: &str, more: &str) {
    scene.write(file, format!("servers = \"{}\"\n{more}\n", scene.servers));
}

#[test]
fn there_is_no_default_server() {
    let scene = Scene::default();
    let outcome = scene.run("--config /dev/null", "true").env_remove("ZKLOCK_SERVERS").finish();
    outcome.refuses(78, "--servers").saying("ZKLOCK_SERVERS").saying("config file");
}

#[test]
fn the_defaults_are_as_documented() {
    let scene = Scene::default();
    let outcome = scene.zklock("list $LOCK -v --config /dev/null").finish().exits(0);
    outcome.saying("session-timeout = 40s, by default").saying("connect-timeout = 5s, by default");
    let outcome = scene.run("-v --config /dev/null", "true").finish().exits(0).printing("");
    outcome.saying("connect-timeout = 30s, by default").saying(step::ACQUIRED);
}

#[test]
fn option_beats_environment_beats_file_and_verbose_says_which() {
    let scene = Scene::default();
    config(&scene, USER_FILE, "session-timeout = 11");
    let outcome = list(&scene, "").finish().exits(0).saying("timeout 11s");
    outcome.saying(&format!("session-timeout = 11, from session-timeout in {}", scene.file(USER_FILE).display()));
    let outcome = list(&scene, "").env("ZKLOCK_SESSION_TIMEOUT", "12s").finish().exits(0);
    outcome.saying("timeout 12s").saying("from ZKLOCK_SESSION_TIMEOUT").saying("from servers in ");
    let outcome = list(&scene, "--session-timeout 13s").env("ZKLOCK_SESSION_TIMEOUT", "bad").finish().exits(0);
    outcome.saying("timeout 13s").saying("from --session-timeout");
}

#[test]
fn verbose_is_a_variable_and_a_key_too() {
    let scene = Scene::default();
    scene.zklock("list $LOCK").env("ZKLOCK_VERBOSE", "1").finish().saying(step::CONNECTED);
    config(&scene, USER_FILE, "verbose = true");
    scene.zklock("list $LOCK").finish().saying(step::CONNECTED);
    scene.zklock("list $LOCK").env("ZKLOCK_VERBOSE", "false").finish().exits(0).quietly();
}

#[test]
fn a_named_file_replaces_the_users() {
    let scene = Scene::default();
    scene.write(USER_FILE, "broken");
    config(&scene, "named.toml", "");
    config(&scene, "xdg/zklock/config.toml", "");
    list(&scene, "").env("XDG_CONFIG_HOME", scene.file("xdg")).finish().exits(0).saying("xdg/zklock/config.toml");
    list(&scene, "").env("ZKLOCK_CONFIG", "named.toml").finish().exits(0).saying("servers in named.toml");
    list(&scene, "--config named.toml").env("ZKLOCK_CONFIG", "missing").finish().exits(0);
}

#[test]
#[ignore = "needs root"]
fn the_users_file_goes_over_the_systems_file_key_by_key_as_root() {
    let scene = Scene::default();
    config(&scene, "etc/zklock/config.toml", "session-timeout = 11");
    scene.write(USER_FILE, "session-timeout = 12");
    let outcome = scene
        .shell("env -u ZKLOCK_SERVERS unshare --mount sh -c 'mount -n --bind etc /etc && zklock list -v $LOCK'")
        .finish();
    outcome.exits(0).saying("from servers in /etc/zklock/config.toml").saying("timeout 12s");
}

#[test]
#[ignore = "needs root"]
fn another_users_closed_settings_are_passed_over_as_root() {
    for closed in ["home", "home/.config"] {
        let scene = Scene::default();
        scene.write("home/.config/zklock/config.toml", "faulty");
        let prepare =
            format!("chmod 755 . home; chmod 700 {closed}; export HOME=$PWD/home; unset XDG_CONFIG_HOME ZKLOCK_CONFIG");
        let list = "setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/7 list $LOCK";
        scene.shell(&format!("{prepare}; {list} 7<'{}'", harness::binary().display())).finish().exits(0).quietly();
    }
}

#[test]
fn a_faulty_file_is_an_error_even_when_the_servers_are_given() {
    let scene = Scene::default();
    let cases: [(&[u8], _); 10] = [
        (b"server = 'a.invalid'", "unknown key 'server'"),
        (b"wait = '5s'", "unknown key 'wait'"),
        (b"[zklock]\nservers = 'a.invalid'", "unknown key 'zklock'"),
        (b"\nservers = a.invalid", "line 2"),
        (b"servers = 192.0.2.1:2181", "key = \"value\""),
        ("servers\u{a0}= 'a.invalid'".as_bytes(), "line 1: U+00A0 is no plain space"),
        ("\nservers = “a.invalid”".as_bytes(), "line 2: U+201C is no plain space or quote"),
        (b"session-timeout = 'soon'", "invalid session-timeout in"),
        (b"tls = 'maybe'", "expected true or false"),
        (b"\xff\xfet\0l\0s\0", "save it as UTF-8"),
    ];
    for (text, cause) in cases {
        scene.write(USER_FILE, text);
        scene.run("", ": >ran").finish().refuses(78, cause).saying(USER_FILE);
    }
    std::fs::remove_file(scene.file(USER_FILE)).unwrap();
    std::os::unix::fs::symlink("missing", scene.file(USER_FILE)).unwrap();
    scene.run("", ": >ran").finish().refuses(78, USER_FILE);
    for (file, cause) in [("missing", "No such file"), (".config", "Is a directory"), ("/dev/zero", "larger than")] {
        scene.run(&format!("--config {file}"), ": >ran").finish().refuses(78, cause);
    }
    assert!(!scene.has("ran"));
}

#[test]
fn an_empty_variable_is_no_way_back_to_another_ensemble() {
    let scene = Scene::default();
    config(&scene, USER_FILE, "");
    for variable in ["ZKLOCK_SERVERS", "ZKLOCK_CONFIG"] {
        scene.run("", "true").env(variable, "").finish().refuses(78, variable);
    }
    scene.run("", "true").env("ZKLOCK_SESSION_TIMEOUT", "").env("ZKLOCK_AUTH", "").finish().exits(0);
}

#[test]
fn the_environment_sets_none_of_runs_own_options() {
    let scene = Scene::default();
    let _holder = scene.hold("--shared");
    scene.run("-n", "true").env("ZKLOCK_SHARED", "true").env("ZKLOCK_CONFLICT_EXIT_CODE", "9").finish().exits(1);
    scene.zklock("run true").env("ZKLOCK_PATH", &scene.path).finish().refuses(64, "--path");
}

#[test]
fn a_duration_has_units_or_is_bare_seconds() {
    let scene = Scene::default();
    for (text, granted) in [("9s", "9s"), ("5", "5s"), ("9.5", "9s 500ms"), ("9s 250ms", "9s 250ms"), ("1h 30m", "40s")]
    {
        let outcome = scene.zklock("list $LOCK -v --session-timeout").arg(text).finish();
        outcome.exits(0).saying(&format!(", timeout {granted}\n"));
    }
    for text in ["-1", "0", "soon", "nan", "1e99", "2d"] {
        scene.zklock(&format!("list --session-timeout {text}")).finish().refuses(64, "--session-timeout");
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let scene = Scene::default();
    for (start, end) in [("", ""), ("", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n\r\n"), (" ", " \n")] {
        scene.write("c.toml", format!("{start}servers = ['{0}', '{0}']{end}", scene.servers));
        list(&scene, "--config c.toml").finish().exits(0);
    }
}

#[test]
#[cfg(not(feature = "kerberos"))]
fn a_build_without_kerberos_says_how_to_get_it() {
    let scene = Scene::default();
    for option in ["--kerberos", "--kerberos-keytab jobs.keytab", "--kerberos-service zk"] {
        scene.run(option, ": >ran").finish().refuses(78, "zklock-kerberos package").saying("--features kerberos");
    }
    assert!(!scene.has("ran"));
    scene.run("", "true").env("ZKLOCK_KERBEROS", "false").finish().exits(0);
}

//! Command lines as people type them who come from flock(1) or from other tools.

use harness::{Launch, Scene};

#[test]
fn the_error_shows_the_line_that_was_meant_without_its_arguments() {
    let scene = Scene::default();
    let cases = [
        ("-n /var/lock/x backup", "zklock run -n -p /var/lock/x -- backup"),
        ("/var/lock/x backup s3cret", "zklock run -p /var/lock/x -- backup …"),
        ("run /x backup --password s3cret", "zklock run -p /x -- backup …"),
        ("run /x -- backup", "zklock run -p /x -- backup"),
        ("run /x -w 5 -c s3cret", "zklock run -p /x -w 5 -c '…'"),
        ("-xw 5 -E9 --timeout=3 /x TOKEN=s3cret", "zklock run -xw 5 -E9 '--timeout=3' -p /x -- TOKEN= …"),
        ("-p /x -- backup", "zklock run -p /x -- backup"),
    ];
    for (typed, meant) in cases {
        let said = scene.zklock(typed).finish().refuses(64, "write this as: ").stderr;
        assert!(said.trim_end().ends_with(meant), "{typed}: {said}");
    }
    // This is a program, and what is missing is the lock.
    scene.zklock("run /bin/echo s3cret").finish().refuses(64, "--path");
}

#[test]
fn flocks_other_options_work_or_name_what_to_use() {
    let scene = Scene::default();
    scene.run("-e", "echo ran").finish().exits(0).quietly().printing("ran\n");
    let cases = [
        ("run -o -p $LOCK true", "--leftovers detach"),
        ("run -p $LOCK --close true", "--leftovers detach"),
        ("run -F -p $LOCK true", "drop -F"),
        ("-u 9", "zklock release PATH"),
        ("unlock $LOCK", "zklock release PATH"),
        ("-n 9", "zklock acquire PATH"),
    ];
    for (typed, advice) in cases {
        scene.zklock(typed).finish().refuses(64, advice);
    }
}

#[test]
fn help_is_a_command_too() {
    let scene = Scene::default();
    for command in ["", "run", "acquire"] {
        let help = scene.zklock(&format!("{command} --help")).finish().exits(0).stdout;
        scene.zklock(&format!("help {command}")).finish().exits(0).printing(&help);
    }
    scene.zklock("help rnu").finish().refuses(64, "'rnu'");
}

#[test]
fn every_command_takes_its_path_as_an_option_too() {
    let scene = Scene::default();
    let lines = [
        "acquire --ttl 1h",
        "status",
        "list",
        "release",
        "break",
        "history",
        "jobs",
        "metrics",
        "check",
        "forget --all",
    ];
    let statuses = |path: &str| {
        lines.map(|line| scene.zklock(&format!("{line} {path}")).env("ZKLOCK_OWNER", "a").finish().status.code())
    };
    let positional = statuses("$LOCK");
    assert!(!positional.contains(&Some(64)), "{positional:?}");
    for option in ["-p $LOCK", "--path $LOCK", "--path=$LOCK"] {
        assert_eq!(statuses(option), positional, "{option}");
    }
}

/// The right-hand column of the manual's tables has whole lines, which must be understood.
#[test]
fn the_manuals_lines_are_accepted() {
    let scene = Scene::default();
    let page = include_str!("../../../docs/flock.md").replace("/lock/x", &scene.path);
    let lines: Vec<_> =
        page.split('`').filter(|code| code.starts_with("zklock ") && code.contains(&scene.path)).collect();
    assert!(lines.len() >= 5, "{lines:?}");
    for line in lines {
        scene.shell(&line.replace("cmd", "true")).env("ZKLOCK_OWNER", "a").finish().exits(0).quietly();
    }
}

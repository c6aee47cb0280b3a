//! A skip is silent only when it is another host's turn.

use std::os::unix::fs::PermissionsExt;

use harness::Launch;
use serde_json::Value;

use super::fleet::{Fleet, PERIOD, WORK};
use super::host_name::OnHost;

fn install(fleet: &Fleet, programs: &[&str]) {
    for program in programs {
        fleet.write(program, "#!/bin/sh\necho ${0##*/} >>runs\n");
        std::fs::set_permissions(fleet.file(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_second_start_on_one_host_is_named_unless_it_comes_at_once() {
    let fleet = Fleet::new();
    let start = |seconds, options| fleet.fire_at(seconds, options, WORK).at("db1").finish();
    start(0.0, "--skip-exit-code 9").exits(0);
    start(29.0, "").exits(0).quietly();
    start(31.0, "").refuses(0, &format!("slot {} already has the run of ", fleet.label(0.0))).saying("(succeeded)");
    start(31.0, "-q --skip-exit-code 9").exits(9).quietly();
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn another_hosts_run_is_named_only_to_someone_who_watches() {
    let fleet = Fleet::new();
    fleet.fire("", "exit 3").at("db1").finish().exits(3);
    fleet.fire_at(99.0, "", WORK).finish().exits(0).quietly();
    fleet.fire("", WORK).env("CI", "true").finish().refuses(0, "@db1 (failed with status 3)");
    fleet.fire("-q", WORK).env("CI", "true").finish().exits(0).quietly();
}

#[test]
fn quiet_silences_an_overrun_and_keeps_its_status() {
    let fleet = Fleet::new();
    let _holder = fleet.hold("");
    fleet.fire("-n -q", WORK).finish().exits(1).quietly();
    assert_eq!(fleet.outcomes(), ["overrun"]);
}

#[test]
fn the_skip_status_keeps_the_rest_of_a_line_from_running_on_every_host() {
    let fleet = Fleet::new();
    for _ in 0..3 {
        let line = "zklock run -p $LOCK --cron @daily --skip-exit-code 1 -- true && echo upload >>runs";
        fleet.on_host(0.0, "sh").args(["-c", line]).finish().quietly();
    }
    assert_eq!(fleet.runs(), ["upload"]);
}

#[test]
fn two_jobs_on_one_first_path_are_told_apart() {
    let fleet = Fleet::new();
    install(&fleet, &["vacuum", "dump"]);
    let start = |host, line| fleet.zklock_at(0.0, "run -p $LOCK --cron @daily -c").arg(line).at(host).finish();
    start("db1", "cd . && ./vacuum one").exits(0);
    start("db2", "cd . && ./dump").refuses(78, "claimed by 'vacuum'").saying("this is 'dump'");
    start("db1", "cd . && ./vacuum two").refuses(78, "on this host for another command line");
    // Hosts often pass their own names or paths.
    start("db2", "cd . && ./vacuum two").exits(0).quietly();
    assert_eq!((fleet.runs(), fleet.column("program")), (vec!["vacuum".into()], vec!["vacuum".into()]));
}

#[test]
fn one_job_under_two_names_of_its_interpreter_runs_once_in_silence() {
    let fleet = Fleet::new();
    install(&fleet, &["php8.3", "php"]);
    for php in ["./php8.3", "./php"] {
        fleet.zklock_at(0.0, &format!("run -p $LOCK --cron @daily {php} artisan")).finish().exits(0).quietly();
    }
    assert_eq!(fleet.runs(), ["php8.3"]);
}

#[test]
fn a_stored_tag_cannot_be_made_without_the_hosts_key() {
    let fleet = Fleet::new();
    let start = |seconds, keys: &str, script| {
        std::fs::create_dir_all(fleet.file(keys)).unwrap();
        fleet.fire_at(seconds, "", script).at("db1").env("TMPDIR", fleet.file(keys)).finish()
    };
    let tag = |seconds| {
        let record: Value = serde_json::from_slice(&fleet.nodes().data(&fleet.record(&fleet.label(seconds)))).unwrap();
        record["runs"][0]["command_tag"].as_str().map(String::from)
    };
    start(0.0, "host", ": hunter2").exits(0);
    start(0.0, "host", ": guess").exits(78);
    // With all else alike, a right guess and a wrong one look the same to someone who lacks the key.
    start(0.0, "stranger", ": hunter2").exits(0).quietly();
    start(0.0, "stranger", ": guess").exits(0).quietly();
    start(PERIOD, "host", ": hunter2").exits(0);
    assert!(tag(0.0).is_some() && tag(0.0) != tag(PERIOD));

    // A key that others can read is not used.
    let key = std::fs::read_dir(fleet.file("host")).unwrap().next().unwrap().unwrap();
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(key.path(), PermissionsExt::from_mode(0o644)).unwrap();
    start(2.0 * PERIOD, "host", ": hunter2").exits(0).quietly();
    assert_eq!(tag(2.0 * PERIOD), None);
}

//! What `list` says of zklock's own contenders.

use harness::{Launch, Scene};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{host, pick, user};

#[test]
fn no_lock_is_no_error() {
    let scene = Scene::default();
    scene.zklock("list $LOCK --json").finish().exits(0).quietly().printing("[]\n");
    scene.zklock("list $LOCK").finish().exits(0).printing("PATH  STATE  MODE  HOST  PID  USER  PROGRAM  AGE  NOTE\n");
}

#[test]
fn json_tells_all_about_a_holder() {
    let (scene, before) = (Scene::default(), Timestamp::now() - SignedDuration::from_secs(1));
    let holder = scene.hold("--note nightly");
    let rows = scene.list();
    let queued_at = rows[0]["queued_at"].as_str().unwrap();
    assert!((before..Timestamp::now()).contains(&queued_at.parse().unwrap()) && queued_at.len() == 20, "{queued_at}");
    let expected = json!({
        "path": scene.path, "state": "holding", "mode": "exclusive", "client": "zklock", "host": host(),
        "pid": holder.process.pid(), "user": user(), "program": "sh", "note": "nightly", "queued_at": queued_at,
        "held_since": rows[0]["held_since"].as_str().unwrap(), "limit": null, "layout": "universal",
        "owner": null, "expires_at": null,
    });
    assert_eq!(rows, [expected]);
}

#[test]
fn holders_come_first_and_then_waiters_in_order() {
    let scene = Scene::default();
    let _queue = ["-s --note a", "-s --note b", "--note c", "-s --note d"].map(|options| scene.enqueue(options));
    let expected = ["a holding shared", "b holding shared", "c waiting exclusive", "d waiting shared"];
    assert_eq!(pick(&scene.list(), "note state mode"), expected);
}

#[test]
fn a_semaphore_shows_its_limit() {
    let scene = Scene::default();
    let _queue = [(); 3].map(|()| scene.enqueue("--limit 2"));
    let expected = ["holding semaphore 2", "holding semaphore 2", "waiting semaphore 2"];
    assert_eq!(pick(&scene.list(), "state mode limit"), expected);
    assert!(scene.zklock("list $LOCK").finish().stdout.contains("  holding  limit 2  "));
}

#[test]
fn every_layout_is_found_by_its_path_and_from_above() {
    for layout in ["universal", "sequence", "sibling", "single"] {
        let scene = Scene::default();
        let _holder = scene.hold(&format!("--layout {layout}"));
        for rows in [scene.list(), scene.zklock("list $LOCK --json").finish().json()] {
            assert_eq!(pick(&rows, "path state layout"), [format!("{} holding {layout}", scene.path)]);
        }
    }
}

#[test]
fn it_covers_the_path_and_all_below_and_by_default_the_root() {
    let scene = Scene::default();
    let _holder = scene.hold(&format!("-p {0}/a/b -p {0}2", scene.path));
    let rows = scene.zklock("list $LOCK// --json").finish().json();
    assert_eq!(pick(&rows, "path"), [scene.path.clone(), format!("{}/a/b", scene.path)]);
    let rows = scene.zklock(&format!("list --json -z {}{}", scene.servers, scene.root())).finish().json();
    assert_eq!(pick(&rows, "path"), ["/lock", "/lock/a/b", "/lock2"]);
}

#[test]
fn a_pipe_gets_aligned_plain_text_with_nothing_cut() {
    let (scene, note) = (Scene::default(), "n".repeat(1000));
    let holder = scene.hold(&format!("--note {note}"));
    let table = scene.zklock("list $LOCK").finish().exits(0).quietly().stdout;
    let [titles, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    let under = |title| row[titles.find(title).unwrap()..].split(' ').next().unwrap();
    let cells = ["PATH", "STATE", "MODE", "HOST", "PID", "USER", "PROGRAM", "NOTE"].map(under);
    let pid = holder.process.pid().to_string();
    assert_eq!(cells, [&scene.path, "holding", "exclusive", &host(), &pid, &user(), "sh", &note]);
}

#[test]
fn under_watch_the_table_fits_the_columns() {
    let scene = Scene::default();
    let _holder = scene.hold(&format!("--note {}", "n".repeat(100)));
    let table = scene.zklock("list $LOCK").env("COLUMNS", "80").finish().exits(0).stdout;
    assert!(
        table.lines().all(|line| line.chars().count() <= 80) && table.contains("nnn…") && !table.contains('\x1b'),
        "{table}"
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let scene = Scene::default();
    let closed_pipe = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; zklock list $LOCK >&4";
    scene.shell(closed_pipe).finish().exits(0).quietly();
    scene.shell("zklock list $LOCK >/dev/full").finish().refuses(71, "cannot write to stdout");
}

#[test]
fn the_program_is_the_job_and_not_its_wrapper() {
    let scene = Scene::default();
    let mut in_shell = scene.zklock("run -p $LOCK -c");
    in_shell.arg(format!("cd / && nice zklock list {} --json", scene.path));
    for mut command in [in_shell, scene.zklock("run -p $LOCK -- nice -n 5 timeout 60 zklock list $LOCK --json")] {
        assert_eq!(pick(&command.finish().json(), "program"), ["zklock"]);
    }
}

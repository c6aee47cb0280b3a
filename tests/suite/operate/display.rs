//! Tables and the waiting line, on a real terminal.

use harness::{Launch, Scene, Signal, scene_with_link};
use serde_json::json;

use super::tmux::Tmux;
use super::{KAZOO, named, queue_as};

/// A lock with names as long as a real site's.
fn crowded() -> Scene {
    let mut scene = Scene::default();
    scene.path += "/postgres/nightly-backup";
    let owners = [
        ("db2.fra.example.com", "postgres", "pg_basebackup", "Full backup before the upgrade, see ticket 4711"),
        ("db3.fra.example.com", "root", "vacuumdb", "夜間のメンテナンスを実行しています"),
    ];
    for (host, user, program, note) in owners {
        let owner = json!({"zklock": 1, "host": host, "pid": 4121337, "user": user, "program": program, "note": note});
        queue_as(&scene, KAZOO, owner.to_string());
    }
    scene
}

#[test]
fn at_200_columns_nothing_is_cut() {
    let scene = crowded();
    let lines = Tmux::run(&scene, 200, "zklock list $LOCK").lines();
    assert_eq!(lines.len(), 3);
    assert!(lines[1].starts_with(&format!("{}  holding  exclusive  db2.fra.example.com  4121337  ", scene.path)));
    assert!(lines[1].ends_with("ticket 4711") && !lines.concat().contains('…'));
}

#[test]
fn the_note_is_the_first_to_be_cut() {
    let scene = crowded();
    let lines = Tmux::run(&scene, 145, "zklock list $LOCK").lines();
    assert_eq!(lines.len(), 3);
    assert!(lines[1].starts_with(&scene.path) && lines[1].ends_with('…') && lines[1].matches('…').count() == 1);
}

#[test]
fn at_80_columns_the_path_stays_whole_on_a_line_of_its_own_and_no_row_wraps() {
    let scene = crowded();
    let [titles, path, holder, waiter] = &Tmux::run(&scene, 80, "zklock list $LOCK").lines()[..] else { panic!() };
    assert_eq!(titles.split_whitespace().collect::<Vec<_>>().join(" "), "STATE MODE HOST PID USER PROGRAM AGE NOTE");
    assert_eq!(path, &scene.path);
    assert!(holder.starts_with("  holding  exclusive  db2.fra.") && holder.contains("  4121337  "));
    assert!(waiter.starts_with("  waiting  exclusive  db3.fra.") && waiter.contains("  root  "));
}

#[test]
fn history_fits_80_columns() {
    let scene = Scene::default();
    scene.run("--once-per day", "true").finish().exits(0);
    scene.run(&format!("--once release-{}", "0123456789".repeat(6)), "exit 3").finish().exits(3);
    let lines = Tmux::run(&scene, 80, "zklock history $LOCK").lines();
    assert_eq!(lines.len(), 3);
    assert!(lines[1].starts_with("release-0123456789") && lines[1].ends_with("  3     failed"));
    assert!(lines[2].ends_with("  0     succeeded"));
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let scene = crowded();
    let cases = [
        ("", "", true),
        ("NO_COLOR=", "", true),
        ("NO_COLOR=1", "", false),
        ("TERM=dumb", "", false),
        ("", "| cat", false),
    ];
    for (variable, pipe, in_colour) in cases {
        let tmux = Tmux::run(&scene, 200, &format!("{variable} zklock list $LOCK {pipe}"));
        assert_eq!((tmux.lines().len(), tmux.has_colour()), (3, in_colour), "{variable}{pipe}");
    }
}

#[test]
fn a_wait_shows_one_live_line_which_is_gone_when_the_job_starts() {
    let scene = Scene::default();
    let (holder, waiter) = (scene.hold(""), scene.enqueue(""));
    let tmux = Tmux::run(&scene, 200, "zklock run -p $LOCK echo ran");
    assert!(tmux.await_text("2 ahead").contains(&named("sh", holder.process.pid())));
    holder.release();
    let screen = tmux.await_text(&named("sh", waiter.process.pid()));
    assert!(screen.contains("1 ahead") && screen.lines().count() == 1);
    waiter.release();
    assert_eq!(tmux.lines(), ["ran"]);
}

#[test]
fn the_live_line_never_wraps_and_keeps_the_locks_name_and_the_note() {
    let scene = crowded();
    let screen = Tmux::run(&scene, 80, "zklock run -p $LOCK true").await_text("2 ahead");
    assert!(screen.starts_with("zklock: [") && screen.lines().count() == 1, "{screen}");
    assert!(["backup, held by db2.fra", ": Full backup"].iter().all(|part| screen.contains(part)), "{screen}");
    let wide = Tmux::run(&scene, 200, "zklock run -p $LOCK true");
    wide.await_text("(postgres@db2.fra.example.com, pid 4121337): Full backup before the upgrade, see ticket 4711");
}

#[test]
fn the_live_line_tells_of_a_slow_connection() {
    let (scene, proxy, via) = scene_with_link();
    proxy.silence();
    let tmux = Tmux::run(&scene, 80, &format!("zklock run {via} -p $LOCK echo ran"));
    tmux.await_text("connecting to ZooKeeper");
    proxy.resume();
    assert_eq!(tmux.lines(), ["ran"]);
}

#[test]
fn busy_says_who_holds() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let screen = Tmux::run(&scene, 200, "zklock run -n -p $LOCK true").await_text("[status 1]");
    assert!(screen.starts_with("zklock: busy: ") && screen.contains(&named("sh", holder.process.pid())));
}

#[test]
fn break_shows_whom_it_waits_for() {
    let scene = Scene::default();
    let holder = scene.hold("--kill-after 1m");
    let name = named("sh", holder.process.pid());
    holder.process.signal(Signal::SIGSTOP);
    let tmux = Tmux::run(&scene, 200, "zklock break $LOCK");
    tmux.await_text(&format!("waiting for {name} to stop"));
    holder.process.signal(Signal::SIGCONT);
    assert_eq!(tmux.lines(), [format!("{name} stopped, and released {}", scene.path)]);
}

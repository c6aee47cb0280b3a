//! Pausing a scheduled job by reserving its path.

use harness::{Launch, step};

use super::recipes::recipe;
use super::{release, reserve};
use crate::schedules::fleet::{Fleet, PERIOD, WORK};

const CRON: &str = "--cron @daily";

#[test]
fn the_manuals_lines_pause_a_job_and_let_it_go_on() {
    let fleet = Fleet::new();
    let lines = recipe(&fleet, "A paused job").replace("/jobs/report", &fleet.path);
    let (pause, resume) = lines.split_once('\n').unwrap();
    let ask = |command: &str| fleet.zklock_at(0.0, &format!("{command} $LOCK")).finish();
    fleet.fire_at(-100.0, "", WORK).finish().exits(0);
    fleet.shell(pause).finish().exits(0);
    assert!(ask("check").exits(1).stdout.contains("paused"));

    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!(
        (fleet.runs().len(), &fleet.outcomes()[fleet.outcomes().len() - 2..]),
        (1, &["paused".into(), "succeeded".into()][..])
    );
    assert!(ask("jobs").exits(0).stdout.contains("is paused by 'dba': 4h"));
    let job = &ask("jobs --json").json()[0];
    assert!(job["state"] == "paused" && job["owner"] == "dba" && job["note"] == "database upgrade", "{job}");
    assert!(ask("metrics").stdout.contains("state=\"paused\"} 1"));

    fleet.shell(resume).finish().exits(0);
    fleet.fire("", WORK).finish().exits(0);
    assert_eq!(fleet.runs().len(), 1, "a paused firing does not start late");
    ask("check").exits(0);
    fleet.fire_at(PERIOD, "", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 2);
}

#[test]
fn a_paused_run_skips_at_once_and_says_why_in_ci() {
    let fleet = Fleet::new();
    reserve(&fleet, "--ttl never --note upgrade");
    let outcome = fleet.run_at(0.0, &format!("{CRON} --skip-exit-code 9"), WORK).env("CI", "1").finish();
    outcome.refuses(9, "is paused by reservation 'a'").saying("upgrade");
}

#[test]
fn a_firing_that_waits_is_paused_by_a_reservation_made_ahead_of_it() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let acquire = fleet.zklock("acquire -v $LOCK --ttl 1h").start_until(step::WAITING);
    let firing = fleet.fire("-v", WORK).start_until(step::BLOCKED);
    holder.release();
    acquire.finish().exits(0);
    firing.finish().exits(0).saying("is paused");
    assert!(fleet.runs().is_empty());
}

#[test]
fn only_another_owners_live_reservation_of_the_first_path_pauses() {
    let fleet = Fleet::new();
    reserve(&fleet, "--ttl 1h");
    fleet.fire_at(-100.0, "--owner a", WORK).finish().exits(0);
    let second_path =
        fleet.zklock_at(0.0, &format!("run -v -p $LOCK-first -p $LOCK {CRON} echo ran")).start_until(step::BLOCKED);
    let key = fleet.run("-v --once k", WORK).start_until(step::BLOCKED);
    release(&fleet, "a").exits(0);
    second_path.finish().exits(0).printing("ran\n");
    key.finish().exits(0);
    reserve(&fleet, "--ttl 1");
    fleet.zklock("status $LOCK -w 50").finish().exits(0);
    fleet.fire("", WORK).finish().exits(0);
    assert_eq!(fleet.runs().len(), 3);
}

//! A claimant that finds the lock held.

use std::time::Duration;

use harness::{Launch, SHORT_SESSION, Signal, step, throughout};

use super::fleet::{Fleet, GATED, PERIOD, WORK, signal};

#[test]
fn the_claimant_alone_waits_and_the_job_runs_late() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire("-v", WORK).start_until(step::WAITING);
    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.list().len(), 2);
    throughout(Duration::from_secs(2), "the claimant waits", || claimant.is_running() && !fleet.has("runs"));
    holder.release();
    claimant.finish().exits(0);
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into()]));
}

#[test]
fn a_job_that_outlasts_its_period_leaves_overruns_and_no_pile() {
    let fleet = Fleet::new();
    let long = fleet.begin(fleet.run_at(0.0, "--once-per 1s", GATED));
    for seconds in [1.0, 2.0] {
        let mut hosts =
            [(); 3].map(|()| fleet.run_at(seconds, "--once-per 1s", WORK).start()).map(|host| host.finish());
        hosts.sort_by_key(|host| host.status.code());
        let [first, second, claimant] = hosts;
        first.exits(0).quietly();
        second.exits(0).quietly();
        claimant.refuses(1, &format!("overrun: slot {} did not run: {} is", fleet.label(seconds), fleet.path));
        assert_eq!(fleet.list().len(), 1);
    }
    assert_eq!(fleet.outcomes(), ["overrun", "overrun", "running"]);
    fleet.end_job(0);
    long.finish().exits(0);
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn nonblock_and_wait_end_the_wait_sooner_and_the_slot_stays_spent() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    fleet.fire("-n -E 9", WORK).finish().refuses(9, "overrun");
    fleet.fire_at(PERIOD, "-w 5", WORK).finish().exits(1).saying("overrun");
    holder.release();
    fleet.fire("--attempts 3", WORK).finish().exits(0).quietly();
    fleet.await_outcomes(&["overrun", "overrun"]);
    assert!(fleet.history().iter().all(|run| run["exit_code"].is_null() && run["duration_seconds"].is_null()));
    assert!(fleet.runs().is_empty());
}

#[test]
fn a_claimant_whose_session_expires_while_it_waits_still_runs_once() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire(&format!("-v {SHORT_SESSION}"), WORK).start_until(step::WAITING);
    fleet.await_outcomes(&["waiting"]);
    signal(&claimant, Signal::SIGSTOP);
    fleet.await_outcomes(&[]);
    signal(&claimant, Signal::SIGCONT);
    claimant.await_step(step::NEW_SESSION);
    fleet.await_outcomes(&["waiting"]);
    holder.release();
    claimant.finish().exits(0);
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into()]));
}

#[test]
fn a_claimant_that_was_replaced_while_its_session_was_gone_skips() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire(&format!("-v {SHORT_SESSION} --attempts 2"), WORK).start_until(step::WAITING);
    fleet.await_outcomes(&["waiting"]);
    signal(&claimant, Signal::SIGSTOP);
    holder.release();
    fleet.fire("--attempts 2", WORK).finish().exits(0);
    signal(&claimant, Signal::SIGCONT);
    claimant.finish().exits(0).saying(step::SKIPPED);
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into()]));
}

#[test]
fn a_claimant_that_wakes_after_its_slot_does_not_run() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire_at(PERIOD - 6.0, "-v", WORK).start_until(step::WAITING);
    fleet.await_outcomes(&["waiting"]);
    signal(&claimant, Signal::SIGSTOP);
    holder.release();
    throughout(Duration::from_secs(6), "the slot passes with no run", || !fleet.has("runs"));
    signal(&claimant, Signal::SIGCONT);
    claimant.finish().exits(1).saying("overrun");
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (0, vec!["overrun".into()]));
}

#[test]
fn a_claimant_that_wakes_after_its_slot_and_its_session_records_its_overrun() {
    let fleet = Fleet::new();
    let _holder = fleet.hold("");
    let claimant = fleet.fire_at(PERIOD - 6.0, &format!("-v {SHORT_SESSION}"), WORK).start_until(step::BLOCKED);
    signal(&claimant, Signal::SIGSTOP);
    throughout(Duration::from_secs(6), "the slot passes with no run", || !fleet.has("runs"));
    fleet.await_outcomes(&[]);
    signal(&claimant, Signal::SIGCONT);
    assert!(!claimant.finish().exits(1).saying("overrun: slot").stderr.contains("could not record"));
    assert_eq!(fleet.outcomes(), ["overrun"]);
}

#[test]
fn a_standby_that_wakes_after_its_slot_does_not_run_though_the_claim_was_given_back() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire("-v --attempts 2", WORK).start_until(step::BLOCKED);
    let standby = fleet.fire_at(PERIOD - 6.0, "-v --attempts 2", WORK).start_until(step::BLOCKED);
    signal(&standby, Signal::SIGSTOP);
    signal(&claimant, Signal::SIGTERM);
    fleet.await_outcomes(&[]);
    holder.release();
    throughout(Duration::from_secs(6), "the slot passes with no run", || !fleet.has("runs"));
    signal(&standby, Signal::SIGCONT);
    standby.finish().exits(1).saying("overrun: slot");
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (0, vec!["overrun".into()]));
}

//! The connection breaks around a claim or an outcome.

use std::time::Duration;

use harness::{Launch, Op, Proxy, SHORT_SESSION, Signal, eventually, scene_with_link, step, throughout};

use super::fleet::{Fleet, GATED, PERIOD, WORK, signal};

fn fleet_and_proxy() -> (Fleet, Proxy, String) {
    let (scene, proxy, through) = scene_with_link();
    (Fleet::of(scene), proxy, through)
}

#[test]
fn a_lost_reply_to_any_write_neither_doubles_nor_drops_the_run() {
    for firing in ["--once-per 5m", "--once-per 5m --attempts 2", "--once k"] {
        for write in [".runs", "claimant", "-lock-", "succeeded"] {
            let (fleet, proxy, through) = fleet_and_proxy();
            proxy.drop_reply_to(Op::Multi, write);
            for _ in 0..2 {
                fleet.run_at(0.0, &format!("{through} {firing}"), WORK).finish().exits(0).quietly();
            }
            let seen = (proxy.faults_sprung(), fleet.runs().len(), fleet.outcomes());
            assert_eq!(seen, (1, 1, vec!["succeeded".into()]), "{firing}: {write}");
        }
    }
}

#[test]
fn a_success_is_recorded_through_more_breaks_than_a_wait_would_bear() {
    let (fleet, proxy, through) = fleet_and_proxy();
    (0..22).for_each(|_| proxy.drop_reply_to(Op::Multi, "succeeded"));
    fleet.run_at(0.0, &format!("{through} --once k --connect-timeout 1m"), WORK).finish().exits(0).quietly();
    assert_eq!((proxy.faults_sprung(), fleet.outcomes()), (22, vec!["succeeded".into()]));
}

#[test]
fn a_lost_reply_to_a_takeover_uses_one_attempt() {
    let (fleet, proxy, through) = fleet_and_proxy();
    fleet.fire("--attempts 2", "exit 1").finish().exits(1);
    proxy.drop_reply_to(Op::Multi, "claimant");
    fleet.fire(&format!("{through} --attempts 2"), WORK).finish().exits(0).quietly();
    assert_eq!((proxy.faults_sprung(), fleet.runs().len()), (1, 1));
    assert_eq!(fleet.outcomes(), ["succeeded", "failed"]);
}

#[test]
fn a_claim_that_is_held_up_loses_to_another_host() {
    let (fleet, proxy, through) = fleet_and_proxy();
    fleet.fire_at(PERIOD, "", "true").finish().exits(0);
    proxy.silence_before(Op::Multi, "claimant");
    let slow = fleet.fire(&through, WORK).start();
    eventually("the claim is on its way", || proxy.faults_sprung() == 1);
    fleet.fire("", WORK).finish().exits(0);
    proxy.resume();
    slow.finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_takeover_that_is_held_up_loses_to_another_host() {
    let (fleet, proxy, through) = fleet_and_proxy();
    fleet.fire("--attempts 3", "exit 1").finish().exits(1);
    proxy.silence_before(Op::Multi, "claimant");
    let slow = fleet.fire(&format!("{through} --attempts 3"), WORK).start();
    eventually("the claim is on its way", || proxy.faults_sprung() == 1);
    fleet.fire("--attempts 3", WORK).finish().exits(0);
    proxy.resume();
    slow.finish().exits(0).quietly();
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into(), "failed".into()]));
}

#[test]
fn an_outcome_is_recorded_in_a_new_session_if_the_old_one_expired() {
    let (fleet, proxy, through) = fleet_and_proxy();
    proxy.silence_before(Op::Multi, "succeeded");
    let host = fleet.fire(&format!("{through} {SHORT_SESSION}"), WORK).start();
    eventually("the outcome is on its way", || proxy.faults_sprung() == 1);
    // Stopped, it cannot give up while we wait.
    signal(&host, Signal::SIGSTOP);
    fleet.await_outcomes(&["lost"]);
    proxy.resume();
    signal(&host, Signal::SIGCONT);
    host.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

#[test]
fn a_success_that_cannot_be_recorded_keeps_its_status_and_causes_one_more_run() {
    let (fleet, proxy, through) = fleet_and_proxy();
    let first = fleet.begin(fleet.fire(&format!("{through} --attempts 2 {SHORT_SESSION} --connect-timeout 6s"), GATED));
    proxy.silence_before(Op::Multi, "succeeded");
    fleet.end_job(0);
    first.finish().exits(0).saying("could not record the run");
    fleet.fire("--attempts 2", WORK).finish().exits(0);
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (2, vec!["succeeded".into(), "lost".into()]));
}

#[test]
fn a_lost_reply_to_forget_is_still_a_success() {
    let (fleet, proxy, through) = fleet_and_proxy();
    fleet.run("--once k", WORK).finish().exits(0);
    proxy.drop_reply_to(Op::Multi, "key-k");
    fleet.zklock(&format!("forget $LOCK k {through}")).finish().exits(0).quietly();
    assert_eq!((proxy.faults_sprung(), fleet.records()), (1, vec![]));
}

#[test]
fn an_outage_that_began_before_the_jobs_end_leaves_the_whole_connect_timeout_to_record_it() {
    let (fleet, proxy, through) = fleet_and_proxy();
    let run = fleet.begin(fleet.run(&format!("-v {through} --connect-timeout 8s --once k"), GATED));
    proxy.silence();
    proxy.cut();
    run.await_step("lost the connection");
    throughout(Duration::from_secs(8), "the job runs", || fleet.has("started"));
    fleet.end_job(0);
    run.await_step("the job is over");
    throughout(Duration::from_millis(500), "zklock keeps trying", || run.is_running());
    proxy.resume();
    run.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

#[test]
fn an_outage_while_the_start_is_being_stored_delays_the_job_and_does_not_stop_it() {
    let (fleet, proxy, through) = fleet_and_proxy();
    let holder = fleet.hold("");
    let run = fleet.fire(&format!("-v {through} --session-timeout 16s"), "sleep 3").start_until(step::BLOCKED);
    proxy.silence_before(Op::Multi, "running");
    holder.release();
    eventually("the link is silent", || proxy.faults_sprung() == 1);
    throughout(Duration::from_secs(12), "zklock keeps trying", || run.is_running());
    proxy.resume();
    run.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

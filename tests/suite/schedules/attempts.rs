//! `--attempts`, and hosts that die.

use harness::{Launch, SHORT_SESSION, Signal, step};

use super::fleet::{Fleet, GATED, PERIOD, WORK, signal};

#[test]
fn a_standby_takes_over_after_a_failure_and_the_rest_leave_on_its_success() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("--attempts 3", GATED));
    let standbys = [(); 3].map(|()| fleet.fire("-v --attempts 3", WORK).start_until(step::STANDING_BY));
    assert_eq!(fleet.list().len(), 1);
    fleet.end_job(7);
    first.finish().exits(7);
    for standby in standbys {
        standby.finish().exits(0);
    }
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (2, vec!["succeeded".into(), "failed".into()]));
}

#[test]
fn there_are_no_more_runs_than_attempts() {
    let fleet = Fleet::new();
    let hosts = [(); 6].map(|()| fleet.fire("--attempts 3", &format!("{WORK}; exit 7")).start());
    let mut statuses = hosts.map(|host| host.finish().quietly().status.code().unwrap());
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 0, 0, 7, 7, 7]);
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (3, vec!["failed".into(); 3]));
}

#[test]
fn a_standby_leaves_when_the_slot_ends_or_it_may_not_wait() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("--attempts 2", GATED));
    fleet.fire_at(PERIOD - 1.5, "--attempts 2", WORK).finish().exits(0).quietly();
    fleet.fire("--attempts 2 -n", WORK).finish().exits(0).quietly();
    fleet.end_job(1);
    first.finish().exits(1);
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_run_whose_zklock_is_killed_shows_as_lost_and_is_taken_over_only_with_attempts() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("", GATED));
    assert_eq!(fleet.outcomes(), ["running"]);
    signal(&first, Signal::SIGKILL);
    first.finish();
    fleet.await_outcomes(&["lost"]);
    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 1);
    fleet.fire("--attempts 2", WORK).finish().exits(0).quietly();
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (2, vec!["succeeded".into(), "lost".into()]));
}

#[test]
fn a_standby_replaces_a_frozen_host_whose_waking_leaves_the_success_untouched() {
    let fleet = Fleet::new();
    let job = |script| format!("{}; {script}", harness::ALONE);
    let first = fleet.begin(fleet.fire(&format!("--attempts 2 {SHORT_SESSION}"), &job(GATED)));
    let standby = fleet.fire("-v --attempts 2", &job(WORK)).start_until(step::STANDING_BY);
    signal(&first, Signal::SIGSTOP);
    standby.finish().exits(0);
    let record = fleet.nodes().data(&fleet.record(&fleet.label(0.0)));
    signal(&first, Signal::SIGCONT);
    first.finish().exits(75);
    assert_eq!(fleet.outcomes(), ["succeeded", "lost"]);
    // Any write would make the success look younger to `check`.
    assert_eq!(fleet.nodes().data(&fleet.record(&fleet.label(0.0))), record);
    fleet.assert_no_overlap();
}

#[test]
fn a_run_that_times_out_or_is_broken_is_taken_over() {
    let fleet = Fleet::new();
    fleet.fire("--attempts 3 --max-runtime 0.1", "sleep 60").finish().exits(124);
    let second = fleet.begin(fleet.fire("--attempts 3", GATED));
    fleet.zklock("break $LOCK").finish().exits(0);
    second.finish().exits(75);
    fleet.fire("--attempts 3", WORK).finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded", "broken", "timed-out"]);
    assert!(fleet.history()[1]["by"].as_str().unwrap().contains("pid"));
    assert!(fleet.zklock("history $LOCK").finish().stdout.contains("broken by "));
}

//! The two versions run a slot or key once between them, and read each other's records.
//!
//! All runs in a test have the same job, as hosts that share a crontab do.

use std::process::Command;

use harness::{Launch, Running, Signal, before_expiry, eventually, step};
use serde_json::{Value, json};

use crate::schedules::fleet::{Fleet, GATED, PERIOD, WORK, signal};

in_both_orders!(
    a_slot_runs_once,
    a_job_that_the_two_name_differently_runs_once,
    a_period_has_the_same_slots_in_both,
    hosts_that_fire_together_run_once,
    attempts_are_counted_across_both,
    a_standby_takes_over_from_a_failed_run,
    a_standby_takes_over_from_a_killed_run,
    a_key_runs_until_it_succeeds_and_again_once_forgotten,
    both_give_the_same_history,
    check_and_metrics_see_the_others_success,
);

/// Runs [`GATED`] to its end with this status.
#[track_caller]
fn run_to_end(fleet: &Fleet, command: Command, status: i32) {
    let run = fleet.begin(command);
    fleet.end_job(status);
    run.finish().exits(status);
}

/// Expects a run of [`GATED`] to leave without starting its job.
#[track_caller]
fn assert_skips(fleet: &Fleet, mut command: Command) {
    let (runs, run) = (fleet.runs(), command.start());
    eventually("it skips or runs", || !run.is_running() || fleet.runs() != runs);
    assert_eq!(fleet.runs(), runs, "the job ran again");
    run.finish().exits(0).quietly();
}

fn a_slot_runs_once(first: &Fleet, second: &Fleet) {
    for (seconds, status) in [(0.0, 0), (PERIOD, 7)] {
        let run = first.begin(first.fire_at(seconds, "", GATED));
        assert_skips(second, second.fire_at(seconds + 2.0, "", GATED));
        first.end_job(status);
        run.finish().exits(status);
        assert_skips(second, second.fire_at(seconds + 5.0, "", GATED));
    }
    assert_eq!(first.runs(), [first.label(0.0), first.label(PERIOD)]);
}

fn a_job_that_the_two_name_differently_runs_once(first: &Fleet, second: &Fleet) {
    first.write("job.sh", WORK);
    let lines = ["cd . && sh job.sh", "(cd .; . ./job.sh)", "A='b c' nice /bin/sh job.sh", "/bin/sh job.sh >/dev/null"];
    for (job, line) in lines.into_iter().enumerate() {
        for fleet in [first, second] {
            let mut start = fleet.zklock_at(0.0, &format!("run -p $LOCK/{job} --once-per day -c"));
            start.arg(line).finish().exits(0).quietly();
        }
    }
    assert_eq!(first.runs().len(), lines.len());
}

#[test]
#[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
fn a_cron_expression_shares_the_slots_of_its_period() {
    let (old, new) = super::old_and_new();
    let schedules = [("minute", "* * * * *"), ("5m", "*/5 * * * *"), ("hour", "@hourly"), ("day", "@daily")];
    for (job, (period, cron)) in schedules.repeat(2).into_iter().enumerate() {
        let mut starts = [(&old, "--once-per", period), (&new, "--cron", cron)];
        starts.rotate_left(job / schedules.len());
        for (fleet, option, value) in starts {
            let mut start = fleet.zklock_at(0.0, &format!("run -p $LOCK/{job} {option}"));
            start.args([value, "sh", "-c", "--", WORK]).finish().exits(0).quietly();
        }
        assert_eq!(new.runs().len(), job + 1, "{period}");
    }
    assert!(new.zklock_at(0.0, "check $LOCK").finish().exits(0).stdout.contains("8 jobs"));
}

#[test]
#[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
fn the_release_reads_waiting_and_broken_runs_and_repeats_neither() {
    let (old, new) = super::old_and_new();
    let holder = new.hold("");
    let run = new.fire("", GATED).start();
    new.await_outcomes(&["waiting"]);
    assert_eq!(old.outcomes(), ["running"]);
    assert_skips(&old, old.fire("", GATED));
    holder.release();
    new.await_file("started");
    new.zklock("break $LOCK").finish().exits(0);
    run.finish().exits(75);
    assert_eq!([new.outcomes(), old.outcomes()], [["broken"], ["lost"]]);
    assert_skips(&old, old.fire("", GATED));
}

fn a_period_has_the_same_slots_in_both(first: &Fleet, second: &Fleet) {
    let periods = ["30s", "minute", "hour", "12h", "day", "week", "month"];
    for period in periods {
        for fleet in [first, second] {
            let mut run = fleet.zklock_at(0.0, &format!("run -p $LOCK/{period} --once-per {period} sh -c"));
            run.arg(WORK).finish().exits(0).quietly();
        }
    }
    assert_eq!(first.runs().len(), periods.len(), "{:?}", first.runs());
}

fn hosts_that_fire_together_run_once(first: &Fleet, second: &Fleet) {
    for (runs, options) in (1..).zip(["--once-per 5m", "--once-per 5m --attempts 3", "--once a/b"]) {
        let words = format!("run -p $LOCK/{runs} {options} sh -c");
        let hosts = [first, second].repeat(4);
        let hosts: Vec<_> = hosts.iter().map(|fleet| fleet.zklock_at(0.0, &words).arg(WORK).start()).collect();
        hosts.into_iter().for_each(|host| drop(host.finish().exits(0)));
        assert_eq!(first.runs().len(), runs, "{options}");
    }
}

fn attempts_are_counted_across_both(first: &Fleet, second: &Fleet) {
    for fleet in [first, second, first] {
        run_to_end(fleet, fleet.fire("--attempts 3", GATED), 7);
    }
    for fleet in [second, first] {
        assert_skips(fleet, fleet.fire("--attempts 3", GATED));
        assert_eq!(fleet.outcomes(), ["failed"; 3]);
    }
}

/// Ends the first fleet's run with `end` while the second stands by, and expects that one to run the job again.
fn standby_takes_over(first: &Fleet, second: &Fleet, outcome: &str, end: impl Fn(&Running)) {
    let mut outcomes = vec![];
    for (seconds, options) in [(0.0, "--once-per 5m --attempts 2"), (1.0, "--once k")] {
        let (run, runs) = (first.begin(first.run_at(seconds, options, GATED)), first.runs().len());
        let standby = second.run_at(seconds, &format!("-v {options}"), GATED).start_until(step::STANDING_BY);
        end(&run);
        run.finish();
        before_expiry("the standby runs the job", || first.runs().len() > runs && first.has("started"));
        second.end_job(0);
        standby.finish().exits(0);
        assert_skips(first, first.run_at(seconds, options, GATED));
        outcomes.extend(["succeeded", outcome]);
    }
    assert_eq!(first.runs().len(), 4);
    assert_eq!(first.outcomes(), outcomes);
    assert_eq!(second.outcomes(), outcomes);
}

fn a_standby_takes_over_from_a_failed_run(first: &Fleet, second: &Fleet) {
    standby_takes_over(first, second, "failed", |_| first.end_job(7));
}

fn a_standby_takes_over_from_a_killed_run(first: &Fleet, second: &Fleet) {
    standby_takes_over(first, second, "lost", |run| {
        std::fs::remove_file(first.file("started")).unwrap();
        signal(run, Signal::SIGKILL);
    });
}

fn a_key_runs_until_it_succeeds_and_again_once_forgotten(first: &Fleet, second: &Fleet) {
    const ONCE: &str = "--once schéma/4.2%";
    run_to_end(first, first.run(ONCE, GATED), 7);
    run_to_end(second, second.run(ONCE, GATED), 0);
    assert_skips(first, first.run(ONCE, GATED));
    first.zklock(&ONCE.replace("--once", "forget $LOCK")).finish().exits(0);
    let run = second.begin(second.run(ONCE, GATED));
    first.zklock(&ONCE.replace("--once", "forget $LOCK")).finish().refuses(1, "is running");
    second.end_job(0);
    run.finish().exits(0);
    assert_eq!(first.runs().len(), 3);
}

fn both_give_the_same_history(first: &Fleet, second: &Fleet) {
    first.fire("", "true").finish().exits(0);
    first.run_at(1.0, "--once fails", "exit 7").finish().exits(7);
    first.run_at(2.0, "--once slow --max-runtime 0.1", "sleep 60").finish().exits(124);
    let running = first.begin(first.run_at(3.0, "--once runs", GATED));
    first.fire_at(PERIOD, "-n", "true").finish().exits(1);
    assert_eq!(second.outcomes(), ["overrun", "running", "timed-out", "failed", "succeeded"]);
    let keys_of_0_1_0 = ["slot", "host", "started_at", "duration_seconds", "exit_code", "outcome"];
    let history = |fleet: &Fleet| -> Vec<Value> {
        fleet.history().iter().map(|run| json!(keys_of_0_1_0.map(|key| &run[key]))).collect()
    };
    assert_eq!(history(second), history(first));
    first.end_job(0);
    running.finish().exits(0);
}

fn check_and_metrics_see_the_others_success(first: &Fleet, second: &Fleet) {
    let check = || second.zklock("check $LOCK --max-age 1h").finish();
    first.fire("--attempts 2", "test -e fixed").finish().exits(1);
    check().exits(2);
    first.write("fixed", "");
    first.fire("--attempts 2", "test -e fixed").finish().exits(0);
    check().exits(0);
    let last_success = |fleet: &Fleet| {
        let metrics = fleet.zklock("metrics $LOCK").finish().exits(0).quietly().stdout;
        let sample = metrics.lines().find(|line| line.starts_with("zklock_last_success_timestamp_seconds{"));
        sample.unwrap().rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()
    };
    assert!(last_success(second) > 0.0);
    assert_eq!(last_success(second), last_success(first));
}

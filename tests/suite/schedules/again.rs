//! `--again`.

use harness::{Launch, step};

use super::cron::in_2038;
use super::fleet::{Fleet, GATED, PERIOD, WORK};
use super::time_machine::TimeMachine;

#[test]
fn last_nights_failure_is_named_and_can_be_rerun_and_tonights_run_stands() {
    let machine = TimeMachine::start();
    let fleet = &machine.fleet;
    for (month, schedule) in [("01", "--cron '30 23 * * *'"), ("02", "--once-per day")] {
        let paste = |time: &str, options: &str| {
            let line = format!("zklock run -p $LOCK/{month} {schedule} {options} -c '{WORK}; exit $(cat status)'");
            machine.shell_at(in_2038(&format!("{month}-{time}")), "db1", &line).finish()
        };
        fleet.write("runs", "");
        fleet.write("status", "3");
        paste("04T23:30", "").exits(3);
        fleet.write("status", "0");
        paste("04T23:50", "").refuses(0, "db1 (failed with status 3); to repeat it, add --again");
        paste("05T08:00", "--again").exits(0).quietly();
        paste("05T23:29:59.5", "--again").exits(0).quietly();
        paste("05T23:30", "").exits(0).quietly();
        assert_eq!(fleet.runs(), ["04", "04", "04", "05"].map(|day| format!("2038-{month}-{day}")));
    }
}

#[test]
fn a_rerun_that_fails_is_recorded_and_leaves_the_success_its_time() {
    for once in ["--once k", "--once-per 5m"] {
        let fleet = Fleet::new();
        let job = || fleet.zklock_at(0.0, "jobs $LOCK --json").finish().json().remove(0);
        fleet.run_at(0.0, once, "true").finish().exits(0);
        let succeeded_at = job()["last_success_at"].clone();
        fleet.run_at(0.0, &format!("{once} --again"), "exit 4").finish().exits(4);
        assert_eq!((&job()["state"], &job()["last_success_at"]), (&"failed".into(), &succeeded_at));
        fleet.run_at(0.0, once, WORK).finish().exits(0).quietly();
        assert!(succeeded_at.is_string() && fleet.runs().is_empty());
    }
}

#[test]
fn a_rerun_waits_for_a_run_under_way_and_is_never_a_skip() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("", GATED));
    fleet.fire("--again -n -E 9", WORK).finish().exits(9);
    let rerun = fleet.fire_at(PERIOD, "-v --again", WORK).start_until(step::STANDING_BY);
    fleet.end_job(0);
    first.finish().exits(0);
    rerun.finish().exits(0);
    assert_eq!(fleet.runs(), [fleet.label(0.0), fleet.label(0.0)]);
}

#[test]
fn with_no_slot_to_repeat_it_uses_up_none() {
    let fleet = Fleet::new();
    fleet.fire("--again", WORK).finish().refuses(78, "no slot for --again");
    assert_eq!((fleet.runs(), fleet.records()), (vec![], vec![]));
}

#[test]
fn a_rerun_that_does_not_get_the_lock_leaves_the_firing_to_a_late_start() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let fire = |options| {
        fleet.zklock_at(5.0, &format!("run -p $LOCK {options} --cron")).args(["*/5 * * * *", "-c", WORK]).finish()
    };
    fire("--again -n").exits(1);
    holder.release();
    fire("").exits(0).quietly();
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into(), "overrun".into()]));
}

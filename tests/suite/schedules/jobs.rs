//! `jobs`, `check` by each job's schedule, missed slots, and `forget --all`.

use harness::{Launch, Proxy, Server};
use serde_json::{Value, json};

use super::fleet::{Fleet, GATED, PERIOD, WORK};

const HOUR: f64 = 3600.0;

#[track_caller]
fn job_at(fleet: &Fleet, seconds: f64) -> Value {
    fleet.zklock_at(seconds, "jobs $LOCK --json").finish().json().remove(0)
}

#[track_caller]
fn missed_at(fleet: &Fleet, seconds: f64) -> Vec<String> {
    let rows = fleet.zklock_at(seconds, "history $LOCK --json").finish().json();
    rows.iter().filter(|row| row["outcome"] == "missed").map(|row| row["slot"].as_str().unwrap().into()).collect()
}

#[test]
fn a_firing_is_missed_ten_minutes_after_it_was_due() {
    let fleet = Fleet::new();
    let minute = fleet.time(0.0).as_second() / 60 % 60;
    fleet.zklock_at(0.0, "run -p $LOCK --cron").args([&format!("{minute} * * * *"), "true"]).finish().exits(0);
    let job = job_at(&fleet, 1.0);
    let expected = json!({
        "path": fleet.path, "schedule": format!("{minute} * * * *"), "state": "ok", "last_outcome": "succeeded",
        "last_success_at": job["last_success_at"].as_str().unwrap(), "next_due_at": fleet.label(HOUR),
        "owner": null, "note": null, "expires_at": null,
    });
    assert_eq!(job, expected);
    assert_eq!(
        (job_at(&fleet, HOUR + 599.0)["state"].as_str(), missed_at(&fleet, HOUR + 599.0).len()),
        (Some("ok"), 0)
    );
    let job = job_at(&fleet, HOUR + 600.0);
    assert_eq!((&job["state"], &job["next_due_at"]), (&json!("missed"), &json!(fleet.label(2.0 * HOUR))));
    assert_eq!(missed_at(&fleet, HOUR + 600.0).len(), 1);
}

#[test]
fn a_periods_slot_is_missed_once_it_has_ended_and_stays_so_in_the_history() {
    let fleet = Fleet::new();
    fleet.fire("", "true").finish().exits(0);
    assert_eq!([599.0, 600.0].map(|seconds| job_at(&fleet, seconds)["state"].clone()), ["ok", "missed"]);
    fleet.fire_at(2.0 * PERIOD, "", "true").finish().exits(0);
    assert_eq!(job_at(&fleet, 2.0 * PERIOD)["state"], "ok");
    assert_eq!(missed_at(&fleet, 2.0 * PERIOD), [fleet.label(PERIOD)]);
    // Ten years on, the history has the newest hundred.
    let (later, missed) = (87_600.0 * HOUR, missed_at(&fleet, 87_600.0 * HOUR));
    assert_eq!((missed.len(), &missed[0]), (100, &fleet.label(later - PERIOD)));
}

#[test]
fn pruned_slots_and_those_of_a_host_that_is_behind_are_not_missed() {
    let fleet = Fleet::new();
    [-500].into_iter().chain(-100..0).for_each(|slot| fleet.plant(f64::from(slot) * PERIOD, PERIOD, "succeeded"));
    fleet.fire_at(PERIOD, "", "true").finish().exits(0);
    fleet.fire_at(0.0, "", "true").finish().exits(0);
    assert_eq!((job_at(&fleet, 2.5 * PERIOD)["state"].as_str(), missed_at(&fleet, 2.5 * PERIOD)), (Some("ok"), vec![]));
}

#[test]
fn check_names_the_trouble_and_jobs_puts_it_first() {
    let fleet = Fleet::new();
    let check = |status, finding: &str| {
        let line = fleet.zklock_at(0.0, "check $LOCK").finish().exits(status).quietly().stdout;
        assert!(line.replace(&fleet.path, "").ends_with(&format!(": {finding}\n")), "{line}");
    };
    let run = |job: &str, options: &str| fleet.zklock_at(0.0, &format!("run -p $LOCK/{job} {options}")).finish();
    run("key", "--once k false").exits(1);
    check(3, "no job here has run with --cron or --once-per");
    run("a/deep", "--cron @daily true").exits(0);
    check(0, "1 job is on schedule");

    let paused = json!({"id": "1", "started_at": fleet.label(0.0), "outcome": "overrun", "detail": "paused"});
    let paused = json!({"version": 1, "period": "5m", "slot_ends_at": fleet.label(PERIOD), "runs": [paused]});
    fleet.nodes().put(&format!("{}/b.runs/{}", fleet.path, fleet.label(0.0)), paused.to_string().as_bytes());
    run("b", "--once-per 5m --attempts 2 false").exits(0);
    check(0, "2 jobs are on schedule");
    fleet.zklock("acquire $LOCK/b --ttl never").finish().exits(0);
    check(1, "paused /b");
    fleet.nodes().put(&format!("{}/c.runs/2027-01-01", fleet.path), br#"{"version":2}"#);
    check(3, "cannot read the records of /c; paused /b");
    run("d", "--cron @daily false").exits(1);
    check(2, "failed /d; cannot read the records of /c; paused /b");

    let jobs = fleet.zklock_at(0.0, "jobs $LOCK --json").finish().quietly().json();
    let rows: Vec<_> = jobs.iter().map(|job| json!([job["state"], job["schedule"]])).collect();
    let expected =
        json!([["failed", "0 0 * * *"], ["failed", null], ["unknown", null], ["paused", "5m"], ["ok", "0 0 * * *"]]);
    assert_eq!(json!(rows), expected);
}

#[test]
fn a_job_from_0_1_0_is_judged_by_its_period() {
    let fleet = Fleet::new();
    fleet.plant(-PERIOD, PERIOD, "succeeded");
    fleet.plant(0.0, PERIOD, "failed");
    let job = job_at(&fleet, 1.0);
    assert!(job["state"] == "failed" && job["schedule"] == "5m" && job["last_success_at"].is_string(), "{job}");
    assert_eq!(job_at(&fleet, 2.0 * PERIOD)["state"], "missed");
}

#[test]
fn jobs_and_check_read_one_record_however_long_ago_the_last_success_was() {
    let (fleet, proxy) = (Fleet::new(), Proxy::to(Server::shared().port));
    (-90..0).for_each(|slot| {
        fleet.plant(f64::from(slot) * PERIOD, PERIOD, if slot < -80 { "succeeded" } else { "failed" })
    });
    let succeeded_at = job_at(&fleet, 0.0)["last_success_at"].clone();
    for (seconds, status) in [(0.0, 1), (PERIOD, 0)] {
        fleet.fire_at(seconds, "", &format!("exit {status}")).finish().exits(status);
        assert_eq!(job_at(&fleet, seconds)["last_success_at"] == succeeded_at, status == 1);
        for command in ["jobs", "check"] {
            fleet.zklock_at(seconds, &format!("{command} {} -z {}", fleet.root(), proxy.address())).finish();
            let sent: Vec<_> = proxy.take_requests().into_iter().flat_map(|request| request.bytes).collect();
            assert_eq!(String::from_utf8_lossy(&sent).matches(".runs/2").count(), 1);
        }
    }
}

#[test]
fn a_retired_job_is_no_longer_missed_and_a_running_one_is_not_retired() {
    let fleet = Fleet::new();
    fleet.zklock("forget $LOCK --all").finish().refuses(1, "has no records");
    fleet.run("--once k", WORK).finish().exits(0);
    let run = fleet.begin(fleet.fire("", GATED));
    assert_eq!(job_at(&fleet, 0.0)["state"], "running");
    fleet.zklock("forget $LOCK --all").finish().refuses(1, "is running");
    assert_eq!(fleet.records().len(), 2);
    fleet.end_job(0);
    run.finish().exits(0);
    fleet.zklock("forget $LOCK").finish().exits(64);
    fleet.zklock("forget -p $LOCK --all").finish().exits(0).quietly();
    assert_eq!(fleet.nodes().children(&format!("{}.runs", fleet.path)), [""; 0]);
    fleet.zklock("jobs $LOCK --json").finish().refuses(0, "no job").printing("[]\n");
}

//! `check` and `metrics`.

use std::collections::BTreeMap;

use harness::{Launch, Outcome, Scene};
use jiff::Timestamp;

use super::fleet::{Fleet, PERIOD};

const HOUR: f64 = 3600.0;

#[track_caller]
fn reports(outcome: Outcome, status: i32, texts: &[&str]) {
    let line = outcome.exits(status).quietly().stdout;
    assert!(line.lines().count() == 1 && texts.iter().all(|text| line.contains(text)), "{line}");
}

/// The samples, once promtool has accepted the text.
#[track_caller]
fn metrics(scene: &Scene, path: &str) -> BTreeMap<String, f64> {
    let text = scene.zklock("metrics").arg(path).finish().exits(0).quietly().stdout;
    scene.write("metrics", &text);
    scene.shell(r#""$0" check metrics <metrics"#).arg(harness::tool("promtool")).finish().exits(0).quietly();
    let samples = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

#[test]
fn check_judges_the_last_success_however_many_failures_followed() {
    let fleet = Fleet::new();
    let check = |seconds| fleet.zklock_at(seconds, "check $LOCK --max-age 2h").finish();
    reports(check(0.0), 2, &["CRITICAL: ", &fleet.path, "no success is recorded"]);
    fleet.fire("", "true").finish().exits(0);
    (1..=150).for_each(|slot| fleet.plant(f64::from(slot), 1.0, "failed"));
    fleet.fire_at(PERIOD, "", "false").finish().exits(1);
    reports(check(HOUR + PERIOD + 240.0), 0, &["OK: ", "last success 1h", "(limit 2h)"]);
    reports(check(3.5 * HOUR), 2, &["CRITICAL: ", "last success 3h", "(limit 2h); latest run: failed"]);
}

#[test]
fn check_takes_the_time_of_a_success_from_zookeeper_and_not_from_its_host() {
    for host_clock in [-48.0 * HOUR, 48.0 * HOUR] {
        let fleet = Fleet::new();
        fleet.run_at(host_clock, "--once k", "true").finish().exits(0);
        reports(fleet.zklock("check $LOCK --max-age 1h").finish(), 0, &["OK: "]);
        reports(fleet.zklock_at(2.0 * HOUR, "check $LOCK --max-age 1h").finish(), 2, &["CRITICAL: "]);
    }
}

#[test]
fn check_says_3_when_it_cannot_tell() {
    let fleet = Fleet::new();
    let check = |options: &str| fleet.zklock(&format!("check $LOCK --max-age 1h {options}"));
    let closed = format!("-z 127.0.0.1:{} --connect-timeout 0.2", harness::free_port());
    reports(check(&closed).finish(), 3, &["UNKNOWN: ", "cannot reach"]);
    reports(check(&format!("-z {}{}", fleet.servers, fleet.path)).finish(), 3, &["UNKNOWN: ", "chroot"]);
    reports(check("--config /dev/null").env_remove("ZKLOCK_SERVERS").finish(), 3, &["UNKNOWN: ", "ZKLOCK_SERVERS"]);

    fleet.nodes().put(&fleet.record("key-a%7Cb%0Ac"), br#"{"version":2}"#);
    reports(check("").finish(), 3, &["UNKNOWN: ", r"a\x7cb\nc is damaged"]);
    // Even as a success, that record would be too old.
    reports(fleet.zklock_at(2.0 * HOUR, "check $LOCK --max-age 1h").finish(), 2, &["CRITICAL: "]);
    fleet.fire("", "true").finish().exits(0);
    reports(check("").finish(), 0, &["OK: "]);
}

#[test]
fn check_says_3_for_bad_arguments_and_unwritable_output() {
    let fleet = Fleet::new();
    fleet.zklock("check $LOCK --max-age 5M").finish().refuses(3, "5m or 5months?");
    fleet.zklock("run -p $LOCK -w 5M true").finish().refuses(64, "5m or 5months?");
    for words in ["check", "check jobs", "check $LOCK --bogus", "-v check $LOCK --max-age soon"] {
        fleet.zklock(words).finish().exits(3);
    }
    fleet.shell("zklock check $LOCK >/dev/full").finish().refuses(3, "cannot write");
}

#[test]
fn metrics_give_a_scheduled_jobs_state_and_next_due_time() {
    let fleet = Fleet::new();
    fleet.run("--cron @yearly", "exit 7").finish().exits(7);
    let samples = metrics(&fleet, fleet.root());
    let value = |name, more| samples[&format!("zklock_{name}{{path=\"{}\"{more}}}", fleet.path)];
    assert_eq!((value("job_state", ",state=\"failed\""), value("job_state", ",state=\"ok\"")), (1.0, 0.0));
    assert_eq!(value("last_exit_code", ""), 7.0);
    assert!(value("next_due_timestamp_seconds", "") > Timestamp::now().as_second() as f64);
}

#[test]
fn metrics_give_the_holders_the_waiters_and_the_last_runs() {
    let (fleet, now) = (Fleet::new(), || Timestamp::now().as_millisecond() as f64 / 1e3);
    let before = now();
    fleet.run("--once a", "true").finish().exits(0);
    let succeeded = now();
    fleet.run("--once b", "sleep 0.2; false").finish().exits(1);
    let _contenders = [fleet.hold("-s"), fleet.hold("-s"), fleet.enqueue("")];
    for top in [fleet.root(), &fleet.path] {
        let samples = metrics(&fleet, top);
        let value = |name| samples[&format!("zklock_{name}{{path=\"{}\"}}", fleet.path)];
        assert_eq!((samples.len(), value("holders"), value("waiters")), (6, 2.0, 1.0));
        assert_eq!(value("last_exit_code"), 1.0);
        assert!(value("hold_age_seconds") > 0.0 && value("hold_age_seconds") < now() - succeeded);
        assert!((before..=succeeded).contains(&value("last_success_timestamp_seconds")));
        assert_eq!(fleet.history()[0]["duration_seconds"], value("last_duration_seconds"));
    }
}

#[test]
fn metrics_escape_odd_paths_and_give_0_for_a_job_that_never_succeeded() {
    let fleet = Fleet::new();
    assert!(metrics(&fleet, fleet.root()).is_empty());
    let names = [(r#"a"b"#, r#"a\"b"#), (r"c\n", r"c\\n"), ("{é} =,#", "{é} =,#"), ("d.runs", "d.runs")];
    for (name, _) in names {
        fleet.zklock("run --once k -p").args([&format!("{}/{name}", fleet.path), "false"]).finish().exits(1);
    }
    let samples = metrics(&fleet, fleet.root());
    for (_, label) in names {
        assert_eq!(samples[&format!("zklock_last_success_timestamp_seconds{{path=\"{}/{label}\"}}", fleet.path)], 0.0);
    }
    assert_eq!(samples.len(), 5 * names.len());
}

//! `history`.

use harness::{Launch, Scene, step};

use super::fleet::{Fleet, GATED, PERIOD};

#[test]
fn runs_come_newest_first_with_their_statuses() {
    let fleet = Fleet::new();
    for (seconds, key, script) in [(1.0, "a", "exit 3"), (2.0, "b", "kill -TERM $$"), (3.0, "a", "true")] {
        fleet.run_at(seconds, &format!("--once {key}"), script).finish();
    }
    assert_eq!(fleet.column("slot"), ["a", "b", "a"]);
    assert_eq!(fleet.column("started_at"), [3.0, 2.0, 1.0].map(|seconds| fleet.label(seconds)));
    assert_eq!(fleet.outcomes(), ["succeeded", "failed", "failed"]);
    assert!(fleet.history().iter().map(|run| run["exit_code"].clone()).eq([0, 143, 3]));
}

#[test]
fn attempts_keep_their_order_when_the_later_host_is_behind() {
    let fleet = Fleet::new();
    fleet.fire_at(100.0, "--attempts 2", "false").finish().exits(1);
    fleet.fire_at(0.0, "--attempts 2", "true").finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded", "failed"]);
}

#[test]
fn the_start_and_the_duration_are_the_jobs_and_leave_out_the_wait() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let host = fleet.run("-v --once k", &format!("sleep 0.3; {GATED}")).start_until(step::WAITING);
    harness::throughout(std::time::Duration::from_millis(1100), "it waits", || !fleet.has("started"));
    let released = jiff::Timestamp::now().as_millisecond();
    holder.release();
    fleet.await_file("started");
    let running = &fleet.history()[0];
    assert!(running["started_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond() >= released);
    assert!(running["duration_seconds"].is_null() && running["exit_code"].is_null());
    fleet.end_job(0);
    host.finish().exits(0);
    let longest = (jiff::Timestamp::now().as_millisecond() - released + 1) as f64 / 1e3;
    assert!((0.3..=longest).contains(&fleet.history()[0]["duration_seconds"].as_f64().unwrap()));
}

#[test]
fn the_table_gives_times_in_words() {
    let fleet = Fleet::new();
    let record = include_str!("version-1/slot.json").replace("2027-01-01T03:03:11.9Z", &fleet.label(0.0));
    fleet.nodes().put(&fleet.record("2027-01-01"), record.replace("db3", r"db\u001b3").as_bytes());
    let table = fleet.zklock_at(24.0 * PERIOD + 60.0, "history $LOCK").finish().exits(0).quietly().stdout;
    let lines: Vec<_> = table
        .lines()
        .filter(|line| !line.ends_with("missed"))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(lines[0], "SLOT HOST STARTED DURATION EXIT OUTCOME");
    assert_eq!(lines[1], r"2027-01-01 db\u{1b}3 2h 1m ago 5m 12s 0 succeeded");
    assert!(lines[2].ends_with("ago 1h 124 timed-out") && lines[3].ends_with("ago - - lost"), "{table}");
}

#[test]
fn plain_runs_leave_no_history_and_that_is_no_error() {
    let fleet = Fleet::new();
    fleet.run("", "true").finish().exits(0);
    fleet.zklock("history $LOCK --json").finish().exits(0).saying("zklock jobs").printing("[]\n");
    fleet.fire("", "true").finish().exits(0);
    fleet.zklock(&format!("history {}", fleet.root())).finish().refuses(0, "no run is recorded");
    assert_eq!(fleet.zklock("history -p $LOCK --json").finish().quietly().json()[0]["outcome"], "succeeded");
}

#[test]
fn an_unreachable_server_is_69_and_not_an_empty_answer_or_a_skip() {
    let scene = Scene::on(format!("127.0.0.1:{}", harness::free_port()));
    for words in ["history $LOCK", "metrics", "forget $LOCK k", "run -p $LOCK --once-per day true"] {
        let outcome = scene.zklock(words).env("ZKLOCK_CONNECT_TIMEOUT", "0.2").finish();
        outcome.refuses(69, "cannot reach ZooKeeper").printing("");
    }
}

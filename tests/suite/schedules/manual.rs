//! The examples in docs/cron.md and docs/records.md, taken from the pages themselves.

use std::os::unix::fs::PermissionsExt;

use harness::{Launch, Outcome};
use serde_json::{Value, json};

use super::fleet::Fleet;

const CRON: &str = include_str!("../../../docs/cron.md");
const RECORDS: &str = include_str!("../../../docs/records.md");

fn blocks(page: &'static str, language: &str) -> Vec<&'static str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn lines(language: &str) -> impl Iterator<Item = &'static str> {
    blocks(CRON, language).into_iter().flat_map(str::lines)
}

/// A fleet whose jobs only leave their names in `runs`.
fn fleet() -> Fleet {
    let fleet = Fleet::new();
    fleet.nodes().put(fleet.root(), b"");
    for job in
        ["backup", "vacuum", "dump", "sync-mirrors", "migrate", "report", "upload"].map(|name| format!("bin/{name}"))
    {
        fleet.write(&job, "#!/bin/sh\necho ${0##*/} >>runs\n");
        std::fs::set_permissions(fleet.file(&job), PermissionsExt::from_mode(0o755)).unwrap();
    }
    fleet
}

/// Runs an example in a chroot of the test's server.
#[track_caller]
fn run(fleet: &Fleet, line: &str) -> Outcome {
    let script = format!("PATH=$PWD/bin:$PATH; {}", line.replace("/var/lib/prometheus/node-exporter", "."));
    let servers = format!("{}{}", fleet.servers, fleet.root());
    fleet.on_host(0.0, "sh").args(["-c", &script]).env("ZKLOCK_SERVERS", servers).finish().exits(0).quietly()
}

#[test]
fn the_crontab_lines_run_each_job_once_and_give_cron_nothing_to_mail() {
    let fleet = fleet();
    for entry in lines("crontab").filter_map(|line| line.splitn(6, ' ').nth(5)) {
        assert_eq!(entry.matches('%').count(), entry.matches(r"\%").count(), "cron would cut the line there");
        let entry = &entry.replace(r"\%", "%");
        run(&fleet, entry).printing("");
        run(&fleet, entry).printing("");
    }
    assert_eq!(fleet.runs(), ["backup", "report", "upload", "vacuum", "dump", "sync-mirrors"]);
    assert!(fleet.read("zklock.prom").contains("zklock_last_success_timestamp_seconds{path=\"/jobs/backup\"} 1"));

    for example in blocks(CRON, "console") {
        let (command, shown) = example.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        let printed = run(&fleet, command).stdout;
        assert!(printed.split_whitespace().take(4).eq(shown.split_whitespace().take(4)), "{printed}");
    }
}

#[test]
fn the_commands_of_the_unit_and_the_manifest_run_once() {
    let unit = lines("ini").find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let manifest = lines("yaml").find_map(|line| line.trim().strip_prefix("command: ")).unwrap();
    for command in [unit, &format!("'{}'", serde_json::from_str::<Vec<String>>(manifest).unwrap().join("' '"))] {
        let fleet = fleet();
        run(&fleet, command);
        run(&fleet, command);
        assert_eq!(fleet.runs(), ["backup"]);
    }
}

#[test]
fn the_jobs_run_again_when_rerun_or_forgotten() {
    let fleet = fleet();
    let [rerun, retire, migrate, forget] = blocks(CRON, "sh")[..] else { panic!("an example is not tested") };
    for example in [rerun, rerun, retire, migrate, migrate, forget, migrate] {
        run(&fleet, example);
    }
    assert_eq!(fleet.runs(), ["backup", "backup", "migrate", "migrate"]);
    assert!(!run(&fleet, "zklock jobs").stdout.contains("backup"));
}

#[test]
fn the_alert_fires_for_a_failed_or_missed_job_and_for_stale_or_absent_metrics() {
    let fleet = fleet();
    fleet.write("rules.yml", blocks(CRON, "yaml").into_iter().find(|block| block.starts_with("groups:")).unwrap());
    run(&fleet, "zklock run -p /ok --cron '* * * * *' true; zklock run -p /failed --cron @yearly false || :");
    let old_run = "zklock run -p /missed --cron '* * * * *' true";
    let servers = format!("{}{}", fleet.servers, fleet.root());
    fleet.on_host(-180.0, "sh").args(["-c", old_run]).env("ZKLOCK_SERVERS", servers).finish().exits(0);

    // promtool's clock starts at 0, so times are counted from the fleet's first slot.
    let series = |path: &str| -> Vec<Value> {
        let metrics = run(&fleet, &format!("zklock metrics {path}")).stdout;
        let samples = metrics.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        let series = samples.map(|(name, value)| {
            let epoch = if name.contains("timestamp") { fleet.time(0.0).as_second() as f64 } else { 0.0 };
            json!({"series": name, "values": format!("{}+0x30", value.parse::<f64>().unwrap() - epoch)})
        });
        series.collect()
    };
    let case = |path: &str, at: &str, labels: &[Value]| {
        let alerts: Vec<_> = labels.iter().map(|labels| json!({"exp_labels": labels})).collect();
        let test = json!({"alertname": "JobNeedsAttention", "eval_time": at, "exp_alerts": alerts});
        json!({"interval": "1m", "input_series": series(path), "alert_rule_test": [test]})
    };
    let cases = [
        case("/ok", "1m", &[]),
        case("/", "1m", &["failed", "missed"].map(|state| json!({"path": format!("/{state}"), "state": state}))),
        case("/ok", "20m", &[json!({"path": "/ok"})]),
        case("/none", "1m", &[json!({})]),
    ];
    fleet.write("tests.yml", json!({"rule_files": ["rules.yml"], "tests": cases}).to_string());
    fleet.command(harness::tool("promtool")).args(["test", "rules", "tests.yml"]).finish().exits(0);
}

#[test]
fn the_record_shown_is_one_that_zklock_reads() {
    let fleet = Fleet::new();
    fleet.nodes().put(&fleet.record("2027-01-02"), blocks(RECORDS, "json")[0].as_bytes());
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

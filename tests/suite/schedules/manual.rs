//! The examples in docs/cron.md and docs/records.md, taken from the pages themselves.

use std::os::unix::fs::PermissionsExt;

use harness::{Launch, Outcome};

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
    for job in ["backup", "vacuum", "dump", "sync-mirrors", "migrate"].map(|name| format!("bin/{name}")) {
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
        assert!(!entry.contains('%'), "cron would cut the line there");
        run(&fleet, entry).printing("");
        run(&fleet, entry).printing("");
    }
    assert_eq!(fleet.runs(), ["backup", "vacuum", "dump", "sync-mirrors"]);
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
    for command in [unit, &serde_json::from_str::<Vec<String>>(manifest).unwrap().join(" ")] {
        let fleet = fleet();
        run(&fleet, command);
        run(&fleet, command);
        assert_eq!(fleet.runs(), ["backup"]);
    }
}

#[test]
fn the_migration_runs_again_only_once_forgotten() {
    let fleet = fleet();
    let [migrate, forget] = blocks(CRON, "sh")[..] else { panic!("an example is not tested") };
    for example in [migrate, migrate, forget, migrate] {
        run(&fleet, example);
    }
    assert_eq!(fleet.runs(), ["migrate", "migrate"]);
}

#[test]
fn the_alert_fires_when_the_backup_is_overdue_or_unknown() {
    let fleet = Fleet::new();
    fleet.write("rules.yml", blocks(CRON, "yaml").into_iter().find(|block| block.starts_with("groups:")).unwrap());
    let firing = serde_json::json!([{"exp_labels": {"path": "/jobs/backup"}}]);
    let case = |path: &str, at: &str, alerts: &serde_json::Value| {
        let series = format!("zklock_last_success_timestamp_seconds{{path=\"{path}\"}}");
        serde_json::json!({
            "interval": "1h",
            "input_series": [{"series": series, "values": "3600+0x30"}],
            "alert_rule_test": [{"alertname": "BackupIsOverdue", "eval_time": at, "exp_alerts": alerts}],
        })
    };
    let cases = [
        case("/jobs/backup", "26h", &serde_json::json!([])),
        case("/jobs/backup", "28h", &firing),
        case("/jobs/other", "2h", &firing),
    ];
    let tests = serde_json::json!({"rule_files": ["rules.yml"], "evaluation_interval": "1h", "tests": cases});
    fleet.write("tests.yml", tests.to_string());
    fleet.command(harness::tool("promtool")).args(["test", "rules", "tests.yml"]).finish().exits(0);
}

#[test]
fn the_record_shown_is_one_that_zklock_reads() {
    let fleet = Fleet::new();
    fleet.nodes().put(&fleet.record("2027-01-02"), blocks(RECORDS, "json")[0].as_bytes());
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

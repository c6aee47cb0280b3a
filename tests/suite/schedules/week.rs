//! Ten crontab lines on three hosts, through a week with one failure and one outage.

use harness::{Launch, free_port};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::cron::in_2038;
use super::time_machine::TimeMachine;

/// A job's name, its expression, and when cron would start it.
type Line = (&'static str, &'static str, fn(DateTime) -> bool);

fn is_at(time: DateTime, hours: &[i8], minute: i8) -> bool {
    hours.contains(&time.hour()) && time.minute() == minute
}

fn weekday(time: DateTime) -> i8 {
    time.weekday().to_sunday_zero_offset()
}

const CRONTAB: [Line; 10] = [
    ("backup", "30 23 * * *", |time| is_at(time, &[23], 30)),
    ("report", "0 9,17 * * 1-5", |time| is_at(time, &[9, 17], 0) && (1..=5).contains(&weekday(time))),
    ("rotate", "@daily", |time| is_at(time, &[0], 0)),
    ("mirror", "15 */8 * * *", |time| is_at(time, &[0, 8, 16], 15)),
    ("vacuum", "0 4 * * sun", |time| is_at(time, &[4], 0) && weekday(time) == 0),
    ("invoices", "0 6 1 * *", |time| is_at(time, &[6], 0) && time.day() == 1),
    ("poll", "*/45 3 * * *", |time| is_at(time, &[3], 0) || is_at(time, &[3], 45)),
    ("digest", "5 7 * * mon,wed,fri", |time| is_at(time, &[7], 5) && [1, 3, 5].contains(&weekday(time))),
    ("audit", "20 12 3 * sat", |time| is_at(time, &[12], 20) && (time.day() == 3 || weekday(time) == 6)),
    ("certs", "10 5 */2 feb *", |time| is_at(time, &[5], 10) && time.day() % 2 == 1),
];

#[test]
fn jobs_and_check_name_exactly_the_failure_and_the_outage() {
    let machine = TimeMachine::start();
    let fleet = &machine.fleet;
    let (monday, failure, outage) = (in_2038("02-01T00:00"), in_2038("02-07T04:00"), in_2038("02-07T23:30"));
    let unreachable = format!("-z 127.0.0.1:{} --connect-timeout 0.1", free_port());
    let mut expected_runs = vec![];
    for (turn, time) in (0..7 * 24 * 12).map(|step| monday + (5 * step).minutes()).enumerate() {
        for (job, cron, _) in CRONTAB.iter().filter(|(.., fires)| fires(TimeZone::UTC.to_datetime(time))) {
            let (options, status) = (if time == outage { &unreachable } else { "" }, i32::from(time == failure));
            let line =
                format!("zklock run -p $LOCK/{job} {options} --cron '{cron}' -c 'echo {job} >>runs; exit {status}'");
            for (place, host) in (0..3).map(|place| (place, ["a", "b", "c"][(turn + place) % 3])) {
                let outcome = machine.shell_at(time + (place as i64).seconds(), host, &line).finish();
                match place {
                    _ if time == outage => outcome.refuses(69, "cannot reach"),
                    0 => outcome.exits(status).quietly(),
                    _ => outcome.exits(0).quietly(),
                };
            }
            expected_runs.extend((time != outage).then_some(*job));
        }
    }
    assert_eq!(fleet.runs(), expected_runs);

    let ask = |time: Timestamp, words: &str| machine.shell_at(time, "monitor", &format!("zklock {words}")).finish();
    let night = in_2038("02-07T23:59");
    let line = ask(night, "check $LOCK").exits(2).stdout;
    assert_eq!(line.replace(&fleet.path, "/jobs"), "CRITICAL: /jobs: failed /jobs/vacuum; missed /jobs/backup\n");
    let jobs = ask(night, "jobs $LOCK --json").json();
    assert!(jobs.iter().map(|job| &job["state"]).eq(["failed", "missed"].iter().chain(&["ok"; 8])), "{jobs:?}");
    for (job, ..) in CRONTAB {
        let history = ask(night, &format!("history $LOCK/{job} --json")).json();
        assert_eq!(history.iter().filter(|row| row["outcome"] == "missed").count(), usize::from(job == "backup"));
    }

    for (job, cron) in [("vacuum", "0 4 * * sun"), ("backup", "30 23 * * *")] {
        ask(night, &format!("run -p $LOCK/{job} --cron '{cron}' --again true")).exits(0).quietly();
    }
    assert!(ask(night, "check $LOCK").exits(0).stdout.ends_with("10 jobs are on schedule\n"));
}

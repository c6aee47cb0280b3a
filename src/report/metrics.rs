//! `metrics`, in Prometheus's text format.

use std::collections::BTreeMap;

use strum::VariantArray;

use crate::clock::age_of;
use crate::lock::inspect::Contender;
use crate::schedule::jobs::{Job, State};

#[derive(Default)]
struct Lock<'a> {
    holders: Vec<&'a Contender>,
    waiters: usize,
    job: Option<&'a Job>,
}

type Gauge = (&'static str, &'static str, fn(&Lock) -> Option<f64>);

const GAUGES: [Gauge; 7] = [
    ("holders", "Contenders that hold the lock.", |lock| Some(lock.holders.len() as f64)),
    ("waiters", "Contenders that wait for the lock.", |lock| Some(lock.waiters as f64)),
    ("hold_age_seconds", "How long the oldest holder has held the lock.", |lock| {
        Some(age_of(lock.holders.iter().map(|holder| holder.since).min()?).as_millis() as f64 / 1e3)
    }),
    ("last_success_timestamp_seconds", "When ZooKeeper recorded the last successful run; 0 if it never has.", |lock| {
        let job = lock.job.filter(|job| job.last_success_at.is_some() || job.state() != State::Unknown)?;
        Some(job.last_success_at.map_or(0.0, in_seconds))
    }),
    ("last_duration_seconds", "How long the last finished run took.", |lock| lock.job?.last_end.0),
    ("last_exit_code", "The status of the last finished run.", |lock| lock.job?.last_end.1.map(f64::from)),
    ("next_due_timestamp_seconds", "When the job's next slot begins.", |lock| lock.job?.next_due_at.map(in_seconds)),
];

pub fn text(contenders: &[Contender], jobs: &[Job]) -> String {
    let mut locks: BTreeMap<&str, Lock> = BTreeMap::new();
    for contender in contenders {
        let lock = locks.entry(&contender.path).or_default();
        if contender.holds { lock.holders.push(contender) } else { lock.waiters += 1 }
    }
    for job in jobs {
        locks.entry(&job.path).or_default().job = Some(job);
    }
    let mut text = String::new();
    for (name, help, value_of) in GAUGES {
        text += &heading(name, help);
        for (path, value) in locks.iter().filter_map(|(path, lock)| Some((path, value_of(lock)?))) {
            text += &format!("zklock_{name}{{{}}} {value}\n", path_label(path));
        }
    }
    text += &heading("job_state", "1 for the state that a scheduled job is in, and 0 for the others.");
    for job in jobs.iter().filter(|job| job.is_scheduled()) {
        for &state in State::VARIANTS {
            let (path, value) = (path_label(&job.path), u8::from(job.state() == state));
            text += &format!("zklock_job_state{{{path},state=\"{state}\"}} {value}\n");
        }
    }
    text
}

fn heading(name: &str, help: &str) -> String {
    format!("# HELP zklock_{name} {help}\n# TYPE zklock_{name} gauge\n")
}

/// Makes the `path` label. A path cannot hold a line break, the format's only other special character.
fn path_label(path: &str) -> String {
    format!("path=\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""))
}

fn in_seconds(time: jiff::Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}

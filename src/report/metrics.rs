//! `metrics`, in Prometheus's text format.

use std::collections::BTreeMap;

use crate::clock::age_of;
use crate::lock::inspect::Contender;
use crate::schedule::history::History;

#[derive(Default)]
struct Lock<'a> {
    holders: Vec<&'a Contender>,
    waiters: usize,
    history: Option<&'a History>,
}

type Gauge = (&'static str, &'static str, fn(&Lock) -> Option<f64>);

const GAUGES: [Gauge; 5] = [
    ("holders", "Contenders that hold the lock.", |lock| Some(lock.holders.len() as f64)),
    ("waiters", "Contenders that wait for the lock.", |lock| Some(lock.waiters as f64)),
    ("hold_age_seconds", "How long the oldest holder has held the lock.", |lock| {
        Some(age_of(lock.holders.iter().map(|holder| holder.since).min()?).as_millis() as f64 / 1e3)
    }),
    ("last_success_timestamp_seconds", "When ZooKeeper recorded the last successful run; 0 if it never has.", |lock| {
        Some(lock.history?.last_success().map_or(0.0, |(entry, _)| entry.written_at.as_millisecond() as f64 / 1e3))
    }),
    ("last_duration_seconds", "How long the last finished run took.", |lock| lock.history?.last_duration()),
];

pub fn text(contenders: &[Contender], histories: &[(String, History)]) -> String {
    let mut locks: BTreeMap<&str, Lock> = BTreeMap::new();
    for contender in contenders {
        let lock = locks.entry(&contender.path).or_default();
        if contender.holds { lock.holders.push(contender) } else { lock.waiters += 1 }
    }
    for (path, history) in histories {
        locks.entry(path).or_default().history = Some(history);
    }
    let mut text = String::new();
    for (name, help, value_of) in GAUGES {
        text += &format!("# HELP zklock_{name} {help}\n# TYPE zklock_{name} gauge\n");
        for (path, value) in locks.iter().filter_map(|(path, lock)| Some((path, value_of(lock)?))) {
            // A path cannot hold a line break, the format's only other special character.
            text += &format!("zklock_{name}{{path=\"{}\"}} {value}\n", path.replace('\\', r"\\").replace('"', "\\\""));
        }
    }
    text
}

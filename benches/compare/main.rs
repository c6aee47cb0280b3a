//! zklock beside the floor and its peers, on real servers with durable writes: `scripts/bench [SECTION...]`.

mod commands;
mod holding;
mod limits;
mod measure;
mod overlap;
mod racing;
mod schedules;
mod stage;

use stage::Stage;

type Section = (&'static str, fn(&Stage));

const SECTIONS: [Section; 10] = [
    ("uncontended", racing::uncontended),
    ("throughput", racing::throughput),
    ("handoff", racing::handoff),
    ("round-trips", racing::round_trips),
    ("crowd", racing::crowd),
    ("memory", holding::memory),
    ("options", commands::options),
    ("looking", commands::looking),
    ("schedules", schedules::schedules),
    ("overlap", overlap::overlap),
];

/// These take long, and run only when named.
const EXTRAS: [Section; 2] = [("soak", holding::soak), ("limits", limits::limits)];

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let find = |word: &String| {
        let known = SECTIONS.into_iter().chain(EXTRAS);
        known.clone().find(|(name, _)| name == word).unwrap_or_else(|| {
            panic!("the sections are {:?}", known.map(|(name, _)| name).collect::<Vec<_>>());
        })
    };
    let sections = if asked.is_empty() { SECTIONS.into() } else { asked.iter().map(find).collect::<Vec<_>>() };
    let stage = Stage::set_up();
    for (name, section) in sections {
        println!("\n## {name}\n");
        section(&stage);
    }
}

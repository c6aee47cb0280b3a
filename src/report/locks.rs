//! `list`.

use serde::Serialize;

use super::table::{self, Column};
use crate::clock::age_of;
use crate::lock::Library;
use crate::lock::inspect::Contender;
use crate::text::in_words;

fn state(contender: &Contender) -> &'static str {
    if contender.holds { "holding" } else { "waiting" }
}

pub fn table(contenders: &[Contender]) -> String {
    let columns = [
        ("PATH", None),
        ("STATE", None),
        ("MODE", None),
        ("HOST", Some(16)),
        ("PID", None),
        ("USER", Some(8)),
        ("PROGRAM", Some(10)),
        ("AGE", None),
        ("NOTE", Some(6)),
    ];
    let rows = contenders.iter().map(|contender| {
        let owner = contender.owner.clone();
        [
            Some(contender.path.clone()),
            Some(state(contender).into()),
            Some(contender.mode.limit().map_or(contender.mode.name().into(), |limit| format!("limit {limit}"))),
            owner.host,
            owner.pid.map(|pid| pid.to_string()),
            owner.user,
            owner.program.or_else(|| contender.library.map(|library| format!("({})", library.name()))),
            Some(in_words(age_of(contender.since))),
            owner.note,
        ]
    });
    table::render_grouped(columns.map(|(title, share)| Column { title, share }), rows)
}

#[derive(Serialize)]
struct Row<'a> {
    path: &'a str,
    state: &'a str,
    mode: &'a str,
    client: Option<&'static str>,
    host: &'a Option<String>,
    pid: Option<u32>,
    user: &'a Option<String>,
    program: &'a Option<String>,
    note: &'a Option<String>,
    queued_at: String,
    held_since: Option<String>,
    limit: Option<u32>,
    layout: &'static str,
}

pub fn json(contenders: &[Contender]) -> String {
    super::json_array(contenders.iter().map(|contender| Row {
        path: &contender.path,
        state: state(contender),
        mode: contender.mode.name(),
        client: contender.library.map(Library::name),
        host: &contender.owner.host,
        pid: contender.owner.pid,
        user: &contender.owner.user,
        program: &contender.owner.program,
        note: &contender.owner.note,
        queued_at: format!("{:.0}", contender.queued_at),
        held_since: contender.holds.then(|| format!("{:.0}", contender.since)),
        limit: contender.mode.limit(),
        layout: contender.layout.name(),
    }))
}

//! `list`.

use jiff::Timestamp;
use serde::Serialize;

use super::table;
use crate::clock::age_of;
use crate::lock::inspect::Contender;
use crate::lock::reservation::time_left;
use crate::text::in_words;

fn state(contender: &Contender) -> &'static str {
    if contender.holds { "holding" } else { "waiting" }
}

/// Returns a contender's note, after the time that it has left if it is a reservation.
pub fn remark(contender: &Contender) -> Option<String> {
    let time =
        contender.is_reservation.then(|| match contender.expires_at.map(|end| time_left(end, Timestamp::now())) {
            None => "no end".into(),
            Some(None) => "expired".into(),
            Some(Some(left)) => format!("{} left", in_words(left)),
        });
    [time, contender.owner.note.clone()].into_iter().flatten().reduce(|time, note| format!("{time}; {note}"))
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
            Some(if contender.is_reservation { "reserved" } else { state(contender) }.into()),
            Some(contender.mode.describe()),
            owner.host,
            owner.pid.filter(|_| !contender.is_reservation).map(|pid| pid.to_string()),
            owner.user,
            contender
                .reserved_for()
                .map(Into::into)
                .or(owner.program)
                .or_else(|| contender.library.map(|library| format!("({library})"))),
            Some(in_words(age_of(contender.since))),
            remark(contender),
        ]
    });
    table::render_grouped(columns, rows)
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
    owner: Option<&'a str>,
    expires_at: Option<String>,
}

/// Makes the JSON a contender at a time, so that a long list need not be in memory twice.
pub fn json(contenders: &[Contender]) -> impl Iterator<Item = String> {
    super::json_array(contenders.iter().map(|contender| Row {
        path: &contender.path,
        state: state(contender),
        mode: contender.mode.into(),
        client: contender.library.map(Into::into),
        host: &contender.owner.host,
        pid: contender.owner.pid.filter(|_| !contender.is_reservation),
        user: &contender.owner.user,
        program: &contender.owner.program,
        note: &contender.owner.note,
        queued_at: format!("{:.0}", contender.queued_at),
        held_since: contender.holds.then(|| format!("{:.0}", contender.since)),
        limit: contender.mode.limit(),
        layout: contender.layout.into(),
        owner: contender.reserved_for(),
        expires_at: contender.expires_at.map(|end| format!("{end:.0}")),
    }))
}

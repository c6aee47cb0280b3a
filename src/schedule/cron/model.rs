//! A model of the cron daemon for tests. It shares no code with `Cron`, and wakes once a minute as the daemon does.

use jiff::civil::date;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

/// One search of the crontab for the jobs of a wall clock minute.
struct Pass {
    at: Timestamp,
    /// The minute, hour, day, month and weekday, each as a set of one value.
    time: [u64; 5],
    starts_wildcard_jobs: bool,
    starts_fixed_jobs: bool,
}

/// All that a daemon does in one year.
pub struct Daemon {
    pub zone: TimeZone,
    pub clock_changes: Vec<Timestamp>,
    passes: Vec<Pass>,
}

impl Daemon {
    pub fn run(zone: TimeZone, year: i16) -> Self {
        let minute_of = |year| Offset::UTC.to_timestamp(date(year, 1, 1).into()).unwrap().as_second() / 60;
        let instant = |minute: i64| Timestamp::from_second(minute * 60).unwrap();
        // No zone changes its offset within a quarter of an hour.
        let offset_at = |minute: i64| i64::from(zone.to_offset(instant(minute)).seconds()) / 60;
        let (mut passes, mut clock_changes) = (vec![], vec![]);
        let mut offset = offset_at(minute_of(year));
        let mut done_until = minute_of(year) + offset - 1;
        let mut today = (0, date(1970, 1, 1));
        for minute in minute_of(year)..minute_of(year + 1) {
            let at = instant(minute);
            if minute % 15 == 0 && offset != offset_at(minute) {
                offset = offset_at(minute);
                clock_changes.push(at);
            }
            let mut pass = |wall: i64, starts_wildcard_jobs, starts_fixed_jobs| {
                if today.0 != wall / 1440 {
                    today = (wall / 1440, date(1970, 1, 1) + SignedDuration::from_hours(wall / 1440 * 24));
                }
                let (day, month, weekday) = (today.1.day(), today.1.month(), (today.0 + 4) % 7);
                let time = [1 << (wall % 60), 1 << (wall / 60 % 24), 1 << day, 1 << month, 1 << weekday];
                passes.push(Pass { at, time, starts_wildcard_jobs, starts_fixed_jobs });
            };
            let wall = minute + offset;
            match wall - done_until {
                1 => pass(wall, true, true),
                -179..=0 => pass(wall, true, false),
                6..=180 => {
                    pass(wall, true, false);
                    (done_until + 1..=wall).for_each(|skipped| pass(skipped, false, true));
                }
                jump => panic!("no zone moves its clocks by {jump} minutes"),
            }
            done_until = done_until.max(wall);
        }
        Self { zone, clock_changes, passes }
    }

    /// Lists when the daemon starts the job of a valid five-field expression. It can do so twice at one instant.
    pub fn starts(&self, expression: &str) -> Vec<Timestamp> {
        let expression = expression.to_lowercase();
        let fields: Vec<_> = expression.split_whitespace().collect();
        let is_star = |index: usize| fields[index].starts_with('*');
        let (is_wildcard, needs_both_days) = (is_star(0) || is_star(1), is_star(2) || is_star(4));
        let (minutes, hours) = (set_of(fields[0], 0, 59, ""), set_of(fields[1], 0, 23, ""));
        let (days, months) = (set_of(fields[2], 1, 31, ""), set_of(fields[3], 1, 12, MONTHS));
        let weekdays = set_of(fields[4], 0, 7, WEEKDAYS);
        let weekdays = weekdays | weekdays >> 7;
        let mut starts = vec![];
        for Pass { at, time, starts_wildcard_jobs, starts_fixed_jobs } in &self.passes {
            if minutes & time[0] != 0 && hours & time[1] != 0 && months & time[3] != 0 {
                let (is_day, is_weekday) = (days & time[2] != 0, weekdays & time[4] != 0);
                let is_date = if needs_both_days { is_day && is_weekday } else { is_day || is_weekday };
                if is_date && *(if is_wildcard { starts_wildcard_jobs } else { starts_fixed_jobs }) {
                    starts.push(*at);
                }
            }
        }
        starts
    }
}

pub const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
pub const WEEKDAYS: &str = "sun mon tue wed thu fri sat";

fn set_of(field: &str, lowest: usize, highest: usize, names: &str) -> u64 {
    let number = |word: &str| {
        word.parse().unwrap_or_else(|_| lowest + names.split(' ').position(|name| name == word).expect("a name"))
    };
    let mut set = 0;
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (number(first), number(last)),
            None if range == "*" => (lowest, highest),
            None => (number(range), number(range)),
        };
        let last = if last == 0 && first > 0 && !item.contains('/') { 7 } else { last };
        (first..=last).step_by(number(step)).for_each(|value| set |= 1 << value);
    }
    set
}

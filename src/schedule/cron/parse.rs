//! Reading a cron expression, and saying what is wrong with a bad one.

use std::str::FromStr;

use croner::parser::CronParser;
use jiff::civil::Date;

use super::Cron;

const MAX_BYTES: usize = 1000;

const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// The name of each field, and the values that it takes.
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of month", "1-31"),
    ("month", "1-12 or jan-dec"),
    ("day of week", "0-7 or sun-sat"),
];
const DAY_OF_MONTH: usize = 2;
const DAY_OF_WEEK: usize = 4;

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fields = split_fields(text)?;
        let is_star = |index: usize| fields[index].starts_with('*');
        // To cron `*/2` is a star too, so that both day fields must match. To croner it is not.
        let is_either_day = !is_star(DAY_OF_MONTH) && !is_star(DAY_OF_WEEK);
        let matcher = Box::new(parse_fields(fields, is_either_day).ok_or_else(|| explain(fields))?);
        let pattern = &matcher.pattern;
        let mut cron = Self {
            minutes: pattern.minutes.values(),
            hours: pattern.hours.values(),
            days: pattern.days.values(),
            months: pattern.months.values(),
            weekdays: pattern.days_of_week.values(),
            is_wildcard: is_star(0) || is_star(1),
            is_either_day,
            matcher,
        };
        if is_either_day && (cron.days.len() == 31 || cron.weekdays.len() == 7) {
            (cron.days, cron.weekdays, cron.is_either_day) = ((1..=31).collect(), (0..=6).collect(), false);
        }
        // Any date of a leap year falls on each weekday in some year.
        let has_date = cron.months.iter().any(|&month| Date::new(2000, month as i8, cron.days[0] as i8).is_ok());
        if !has_date && !cron.is_either_day {
            let [_, _, days, months, _] = fields;
            return Err(format!("it never fires: the day of month '{days}' is not in the month '{months}'"));
        }
        Ok(cron)
    }
}

fn split_fields(text: &str) -> Result<[&str; 5], String> {
    if text.len() > MAX_BYTES {
        return Err(format!("an expression is at most {MAX_BYTES} bytes"));
    }
    let text = text.trim_start_matches('\u{feff}').trim();
    // In cronie, a line that starts with `-` is not logged.
    let words: Vec<_> = text.strip_prefix('-').unwrap_or(text).split_whitespace().collect();
    let is_like_field = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit() || c == '*' || c == '?');
    match words[..] {
        [word, ..] if word.eq_ignore_ascii_case("@reboot") => {
            Err("@reboot is no time that hosts share; use the lock alone, or --once KEY to run once in all".into())
        }
        [word] if word.starts_with('@') => match NICKNAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
            Some((_, expression)) => split_fields(expression),
            None => Err(format!("expected five fields, or one of {}", NICKNAMES.map(|(name, _)| name).join(", "))),
        },
        [word, ..] if word.starts_with('@') => Err("give one word such as @daily, with nothing after it".into()),
        [minute, hour, day, month, weekday] => Ok([minute, hour, day, month, weekday]),
        [_, _, _, _, _, ref rest @ ..] if rest.iter().all(is_like_field) || words.contains(&"?") => {
            Err("cron has no field for seconds or years; give minute, hour, day of month, month and day of week".into())
        }
        [_, _, _, _, _, ..] => Err("give only the five time fields, with no seconds, user or command".into()),
        _ => Err(format!("the {} field is missing; give five fields, in quotes", FIELDS[words.len()].0)),
    }
}

fn parse_fields(fields: [&str; 5], is_either_day: bool) -> Option<croner::Cron> {
    if !fields.iter().all(|field| has_only_cron_syntax(field)) {
        return None;
    }
    let rewrite = |(index, field): (usize, &str)| {
        field.split(',').map(|item| rewrite_item(item, index)).collect::<Vec<_>>().join(",")
    };
    let rewritten: Vec<_> = fields.into_iter().enumerate().map(rewrite).collect();
    CronParser::builder().dom_and_dow(!is_either_day).build().parse(&rewritten.join(" ")).ok()
}

/// Tells whether a field is free of croner's extensions, such as `L`, `15W`, `5#2` and `?`.
fn has_only_cron_syntax(field: &str) -> bool {
    let is_name = |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    field.split([',', '-', '/', '*']).all(|word| is_name(word) || word.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Rewrites an item of a list so that croner reads it as cron does.
fn rewrite_item(item: &str, field_index: usize) -> String {
    let item = if field_index == DAY_OF_WEEK { item.to_ascii_lowercase().replace("sun", "0") } else { item.into() };
    let is_zero = |number: &str| number.parse() == Ok(0_u8);
    match (item.split_once('/'), item.split_once('-')) {
        // A step may be far larger than its field, as in `*/86400`. It then leaves the first value alone.
        (Some((range, step)), _) if step.parse().is_ok_and(|step: u32| step > 60) => format!("{range}/60"),
        // In cronie, `fri-sun` ends at 7.
        (None, Some((first, last))) if field_index == DAY_OF_WEEK && is_zero(last) && !is_zero(first) => {
            format!("{first}-7")
        }
        _ => item,
    }
}

/// Names the first field that is refused even among stars, and says why.
fn explain(fields: [&str; 5]) -> String {
    let is_bad = |&index: &usize| {
        let mut alone = ["*"; 5];
        alone[index] = fields[index];
        parse_fields(alone, false).is_none()
    };
    let index = (0..FIELDS.len()).find(is_bad).unwrap_or_default();
    let (field, (name, values)) = (fields[index], FIELDS[index]);
    let is_quartz = |word: &str| word.contains(['?', '#']) || matches!(word, "L" | "W" | "LW");
    let advice = if field.contains('~') {
        "each host would pick another random time; give one value, and sleep before zklock to spread the starts".into()
    } else if field.split(|c: char| c.is_ascii_digit() || ",-/".contains(c)).any(is_quartz) {
        format!("L, W, # and ? belong to Quartz, not to cron; use * or {values}")
    } else {
        format!("use * or {values}, in lists (1,3), rising ranges (1-5) and steps (*/2 or 1-5/2)")
    };
    format!("bad {name} field '{}': {advice}", field.escape_debug())
}

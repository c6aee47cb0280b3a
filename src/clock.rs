//! Points in time that zklock and its guard can share, and durations as users write them.

use std::ops::{Add, Sub};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Time since boot, suspension included: a session goes on expiring while this host sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub Duration);

impl Moment {
    pub const NEVER: Self = Self(Duration::from_secs(1 << 40));

    pub fn now() -> Self {
        Self(clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has a boot clock").into())
    }

    pub fn has_passed(self) -> bool {
        self <= Self::now()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span)
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span))
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// Returns how long ago a time of day was; zero if it is yet to come.
pub fn age_of(time: jiff::Timestamp) -> Duration {
    jiff::Timestamp::now().duration_since(time).try_into().unwrap_or_default()
}

/// Parses `90s`, `1h 30m`, or bare seconds as flock takes them.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 86_400);
    let text = text.trim();
    if let Some(number) = text.strip_suffix('M').filter(|number| number.trim().parse::<f64>().is_ok()) {
        return Err(format!("say which is meant: {number}m or {number}months?"));
    }
    let span = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    match span {
        Some(span) if span > MAX_DURATION => Err("a duration is at most 100 years".into()),
        Some(span) => Ok(span),
        None => Err("expected a duration such as 90s, '1h 30m' or 0.5".into()),
    }
}

//! The time zone that slots are counted in.

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::exit::Status;

/// Loads `CRON_TZ`, else `TZ`, else the host's zone. Taking a zone that cannot be loaded for UTC would put hosts in
/// different slots, so that is an error.
pub fn local() -> Result<TimeZone> {
    let unknown = |variable: &str, name: &std::ffi::OsStr| {
        Status::Config.because(format!("unknown time zone {variable}={name:?}; correct it, or install tzdata"))
    };
    if let Some(name) = std::env::var_os("CRON_TZ").filter(|name| !name.is_empty()) {
        return name.to_str().and_then(named).ok_or_else(|| unknown("CRON_TZ", &name));
    }
    match std::env::var_os("TZ") {
        Some(name) if name.to_str().is_some_and(is_utc) => Ok(TimeZone::UTC),
        Some(name) => TimeZone::try_system().map_err(|_| unknown("TZ", &name)),
        None => of_host(),
    }
}

/// Loads a zone by its name, such as `Europe/London`, or from POSIX rules.
pub fn named(name: &str) -> Option<TimeZone> {
    let name = name.trim().trim_start_matches(':');
    if is_utc(name) { Some(TimeZone::UTC) } else { TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok() }
}

/// A container often has no zone files, and these names need none.
fn is_utc(name: &str) -> bool {
    name == "UTC" || name == "Etc/UTC"
}

/// Reads /etc/localtime. `TimeZone::try_system` would first list every zone, which takes a sixth of a whole run.
fn of_host() -> Result<TimeZone> {
    let link = std::fs::read_link("/etc/localtime").unwrap_or_default();
    let name = link.to_str().and_then(|link| link.split_once("zoneinfo/")).map_or("localtime", |(_, name)| name);
    match std::fs::read("/etc/localtime") {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(Status::Config.because(format!("cannot read /etc/localtime: {error}")))
        }
        // Without valid rules the scheduler is in UTC too.
        rules => Ok(rules.ok().and_then(|rules| TimeZone::tzif(name, &rules).ok()).unwrap_or(TimeZone::UTC)),
    }
}

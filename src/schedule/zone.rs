//! The time zone that slots are counted in.

use std::ffi::OsString;
use std::io::ErrorKind;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::exit::Status;

/// Loads `CRON_TZ`, else `TZ`, else the host's zone. Taking a zone that cannot be loaded for UTC would put hosts in
/// different slots, so that is an error.
pub fn local() -> Result<TimeZone> {
    let Some((variable, name)) = setting() else { return of_host() };
    // TZ may also name a file.
    let is_by_name = variable == "CRON_TZ" || name.to_str().is_some_and(is_utc);
    let zone = if is_by_name { name.to_str().and_then(named) } else { TimeZone::try_system().ok() };
    let cure = "correct it, or install tzdata";
    zone.ok_or_else(|| Status::Config.because(format!("unknown time zone {variable}={name:?}; {cure}")))
}

/// Returns the variable that chooses the zone, and its value, if there is one.
pub fn setting() -> Option<(&'static str, OsString)> {
    let read = |variable| Some((variable, std::env::var_os(variable)?));
    read("CRON_TZ").filter(|(_, name)| !name.is_empty()).or_else(|| read("TZ"))
}

/// Loads a zone by its name, such as `Europe/London`, or from POSIX rules.
pub fn named(name: &str) -> Option<TimeZone> {
    let name = name.trim().trim_start_matches(':');
    if is_utc(name) { Some(TimeZone::UTC) } else { TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok() }
}

/// Tells whether a name is UTC's. Such a name needs no zone files, which a container often lacks.
fn is_utc(name: &str) -> bool {
    name == "UTC" || name == "Etc/UTC"
}

/// Reads /etc/localtime. `TimeZone::try_system` would first list every zone, which takes a sixth of a whole run.
fn of_host() -> Result<TimeZone> {
    let link = std::fs::read_link("/etc/localtime").unwrap_or_default();
    let name = link.to_str().and_then(|link| link.split_once("zoneinfo/")).map_or("localtime", |(_, name)| name);
    match std::fs::read("/etc/localtime") {
        // A container's mount of a file that its host lacks is a directory.
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Err(Status::Config.because(format!("cannot read /etc/localtime: {error}")))
        }
        // Without valid rules the scheduler is in UTC too.
        rules => Ok(rules.ok().and_then(|rules| TimeZone::tzif(name, &rules).ok()).unwrap_or(TimeZone::UTC)),
    }
}

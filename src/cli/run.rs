//! The options of `zklock run`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint, value_parser};

use super::queueing::Queueing;
use super::reserve::parse_owner;
use super::values::{parse_lock_path, parse_new_key};
use crate::clock::parse_duration;
use crate::job::Leftovers;
use crate::schedule::{Once, Period};

#[derive(Args)]
#[command(override_usage = "zklock run [OPTIONS] --path <PATH> [--] <COMMAND> [ARG]...\n       \
                            zklock run [OPTIONS] --path <PATH> -c <STRING>")]
#[command(group = ArgGroup::new("schedule").args(["cron", "once_per"]))]
pub(crate) struct Run {
    /// The lock; repeat it to take several
    #[arg(short, long, required = true, value_parser = parse_lock_path)]
    pub path: Vec<String>,
    #[command(flatten)]
    pub queueing: Queueing,
    /// Run this with $SHELL -c
    #[arg(short, long, value_name = "STRING", conflicts_with = "words")]
    pub command: Option<OsString>,
    /// Stop the job after this long, and exit 124
    #[arg(long, value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub max_runtime: Option<Duration>,
    /// The time from TERM to KILL when zklock stops the job
    #[arg(long, value_name = "DUR", default_value = "5s", value_parser = parse_duration)]
    #[arg(hide_short_help = true, allow_negative_numbers = true)]
    pub kill_after: Duration,
    /// What to do with processes left when the command ends by itself
    #[arg(long, value_name = "HOW", default_value = "wait", hide_short_help = true)]
    pub leftovers: Leftovers,
    /// Run inside this owner's reservation [default: ZKLOCK_OWNER, if it has one]
    #[arg(long, value_name = "NAME", value_parser = parse_owner, hide_short_help = true)]
    pub owner: Option<String>,
    /// Run on one host for each firing of this crontab expression
    #[arg(long, value_name = "EXPR", group = "recorded")]
    pub cron: Option<OsString>,
    /// Run at most once each minute, hour, day, week, month or DUR
    #[arg(long, value_name = "PERIOD", group = "recorded", hide_short_help = true)]
    pub once_per: Option<Period>,
    /// Run until one success is recorded for KEY
    #[arg(long, value_name = "KEY", group = "recorded", value_parser = parse_new_key)]
    pub once: Option<String>,
    /// Run the latest firing, the newest slot or the key once more, whatever its record says
    #[arg(long, requires = "recorded", hide_short_help = true)]
    pub again: bool,
    /// The status of a skip [default: 0]
    #[arg(long, value_name = "N", hide_short_help = true, allow_negative_numbers = true)]
    pub skip_exit_code: Option<u8>,
    /// With --cron or --once-per: let other hosts take over after a failure, up to N runs in all
    #[arg(long, value_name = "N", requires = "schedule", conflicts_with = "once", hide_short_help = true)]
    #[arg(value_parser = value_parser!(u32).range(1..=Once::MAX_ATTEMPTS as i64), allow_negative_numbers = true)]
    pub attempts: Option<u32>,
    /// The command and its arguments, passed on unchanged
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "command")]
    #[arg(hide_short_help = true, value_hint = ValueHint::CommandWithArguments)]
    pub words: Vec<OsString>,
}

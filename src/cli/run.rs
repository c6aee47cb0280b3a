//! The options of `zklock run`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint, value_parser};

use super::values::{parse_lock_path, parse_new_key, parse_note};
use crate::clock::parse_duration;
use crate::job::Leftovers;
use crate::lock::Layout;
use crate::schedule::{Once, Period};

#[derive(Args)]
#[command(override_usage = "zklock run [OPTIONS] --path <PATH> [--] <COMMAND> [ARG]...\n       \
                            zklock run [OPTIONS] --path <PATH> -c <STRING>")]
#[command(group = ArgGroup::new("schedule").args(["cron", "once_per"]))]
pub(crate) struct Run {
    /// The lock; repeat it to take several
    #[arg(short, long, required = true, value_parser = parse_lock_path)]
    pub path: Vec<String>,
    /// Do not wait
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub nonblock: bool,
    /// Wait at most this long
    #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub wait: Option<Duration>,
    /// The status when the lock is busy
    #[arg(
        short = 'E',
        long,
        value_name = "N",
        default_value_t = 1,
        hide_short_help = true,
        allow_negative_numbers = true
    )]
    pub conflict_exit_code: u8,
    /// Hold the lock alone; this is the default
    #[arg(short = 'x', long, group = "mode", hide_short_help = true)]
    pub exclusive: bool,
    /// Share the lock with other --shared runs
    #[arg(short, long, group = "mode")]
    pub shared: bool,
    /// Be one of at most N holders
    #[arg(long, value_name = "N", group = "mode", value_parser = value_parser!(u32).range(1..=1000), allow_negative_numbers = true)]
    pub limit: Option<u32>,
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
    /// Text for zklock list to show
    #[arg(long, value_name = "TEXT", value_parser = parse_note, hide_short_help = true)]
    pub note: Option<String>,
    /// The names of the nodes, to share a lock with other code
    #[arg(long, value_name = "NAME", default_value = "universal", hide_short_help = true)]
    pub layout: Layout,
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
    /// Say nothing about skips, waits or busy
    #[arg(short, long, hide_short_help = true)]
    pub quiet: bool,
    /// With --cron or --once-per: let other hosts take over after a failure, up to N runs in all
    #[arg(long, value_name = "N", requires = "schedule", conflicts_with = "once", hide_short_help = true)]
    #[arg(value_parser = value_parser!(u32).range(1..=Once::MAX_ATTEMPTS as i64), allow_negative_numbers = true)]
    pub attempts: Option<u32>,
    /// The command and its arguments, passed on unchanged
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "command",
        hide_short_help = true
    )]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub words: Vec<OsString>,
}

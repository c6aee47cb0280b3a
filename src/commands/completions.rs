//! Shell completion. The scripts call zklock back, which completes lock paths from ZooKeeper.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate};
use clap_complete::env::{CompleteEnv, EnvCompleter, Fish, Zsh};

use crate::cli::{Cli, ConnectionOptions, Shell};
use crate::lock::browse;
use crate::schedule::RECORDS_SUFFIX;
use crate::zk::{Policy, Sessions, Settings, path};
use crate::{config, report};

const VARIABLE: &str = "_ZKLOCK_COMPLETE";

/// A prompt must not stall.
const TIME_LIMIT: Duration = Duration::from_millis(500);

pub fn print_script(shell: Shell) -> Result<()> {
    let completer: &dyn EnvCompleter = match shell {
        Shell::Bash => return report::print(include_str!("completions.bash")),
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = vec![];
    completer.write_registration(VARIABLE, "zklock", "zklock", "zklock", &mut script)?;
    report::print(&String::from_utf8(script)?)
}

/// Answers and exits if a shell is asking.
pub fn complete_if_asked() {
    let with_paths = |argument: clap::Arg| match argument.get_id().as_str() {
        "path" => argument.add(ArgValueCompleter::new(|typed: &OsStr| lock_paths(typed).unwrap_or_default())),
        _ => argument,
    };
    let command_line = || {
        let mut zklock = Cli::command();
        // Until then the subcommands have no arguments.
        zklock.build();
        zklock.mut_subcommands(|command| command.mut_args(with_paths))
    };
    CompleteEnv::with_factory(command_line).var(VARIABLE).complete();
}

fn lock_paths(typed: &OsStr) -> Option<Vec<CompletionCandidate>> {
    crate::log::never_be_verbose();
    let typed = typed.to_str().map(|typed| if typed.is_empty() { "/" } else { typed })?;
    let dir = path::clean(typed.get(..=typed.rfind('/')?)?).ok()?;
    // The line so far follows the first `--`, and may name the servers.
    let line = Cli::command().ignore_errors(true).try_get_matches_from(std::env::args_os().skip(2)).ok()?;
    let settings = config::load(&ConnectionOptions::from_arg_matches(&line).unwrap_or_default(), TIME_LIMIT).ok()?;

    let settings = Settings { reports_shorter_session: false, ..settings };
    let (mut sessions, policy) = (Sessions::new(&settings), Policy::within(TIME_LIMIT));
    let found = sessions.retry(&policy, |zk| browse::paths_in(zk, &dir, typed));
    let _ = sessions.close(&()).wait(&policy);

    // An idle job's lock is gone, and only its records are left.
    let lock_of =
        |path: String| path.trim_end_matches('/').strip_suffix(RECORDS_SUFFIX).map(Into::into).unwrap_or(path);
    let mut paths: Vec<String> = found.ok()?.into_iter().map(lock_of).collect();
    // bash puts a candidate on the line unquoted.
    paths.retain(|path| path.starts_with(typed) && path.chars().all(|c| c.is_alphanumeric() || "/._-+@,%".contains(c)));
    // As with files, a name such as `.keep` is offered only when it is asked for.
    paths.retain(|path| !(typed.ends_with('/') && path[typed.len()..].starts_with('.')));
    paths.sort();
    paths.dedup();
    Some(paths.into_iter().map(CompletionCandidate::new).collect())
}

//! What is said of a command line that cannot be parsed.

use clap::error::ErrorKind;

use super::flock;
use crate::exit::{Exit, Status};

/// Turns clap's error into a usage error of one line. Where help or the version was asked for, prints it and exits.
pub fn explain(error: clap::Error, mut zklock: clap::Command) -> anyhow::Error {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match error.kind() {
        ErrorKind::InvalidSubcommand if words[0] == "help" && words.get(1).is_none_or(|command| command != "help") => {
            let line = ["zklock"].into_iter().chain(words.get(1).map(String::as_str)).chain(["--help"]);
            let error = zklock.try_get_matches_from(line).expect_err("asking for help is an error to clap");
            if error.kind() == ErrorKind::DisplayHelp {
                error.exit()
            } else {
                Status::Usage.because(in_one_line(&error))
            }
        }
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => error.exit(),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let _ = error.print();
            Exit::from(Status::Usage).leave()
        }
        _ => {
            zklock.build();
            let advice = zklock.find_subcommand("run").and_then(|run| flock::advice(&words, run));
            Status::Usage.because(advice.unwrap_or_else(|| in_one_line(&error)))
        }
    }
}

/// Joins clap's message and tips, without its usage block.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let text = text.split("\n\nUsage: ").next().and_then(|text| text.split("\n\nFor more information").next());
    let text = text.unwrap_or_default().trim_start_matches("error: ");
    text.replace("\n\n  tip:", ";").replace("\n  tip:", ";").replace("\n  ", " ")
}

//! What is said of a command line that cannot be parsed.

use clap::error::ErrorKind;

use crate::exit::{Exit, Status};

/// Turns clap's error into a usage error of one line. Where help or the version was asked for, prints it and exits.
pub fn explain(error: clap::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => error.exit(),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let _ = error.print();
            Exit::from(Status::Usage).leave()
        }
        _ => Status::Usage.because(in_one_line(&error)),
    }
}

/// Joins clap's message and tips, without its usage block.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let text = text.split("\n\nUsage: ").next().and_then(|text| text.split("\n\nFor more information").next());
    let text = text.unwrap_or_default().trim_start_matches("error: ");
    text.replace("\n\n  tip:", ";").replace("\n  tip:", ";").replace("\n  ", " ")
}

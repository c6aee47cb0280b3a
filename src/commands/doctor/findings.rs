//! The lines that `doctor` prints, each as soon as it is known.

use std::fmt::Display;

use anyhow::Result;

use crate::exit::{Exit, Status};
use crate::report;

#[derive(Default)]
pub struct Findings {
    has_problem: bool,
    output_error: Option<anyhow::Error>,
}

impl Findings {
    pub fn ok(&mut self, text: impl Display) {
        self.print("ok", text);
    }

    /// Reports what may be meant, and so does not fail the check.
    pub fn note(&mut self, text: impl Display) {
        self.print("note", text);
    }

    pub fn problem(&mut self, text: impl Display) {
        self.has_problem = true;
        self.print("PROBLEM", text);
    }

    pub fn finish(self) -> Result<Exit> {
        let status = if self.has_problem { Status::Failure } else { Status::Success };
        self.output_error.map_or(Ok(status.into()), Err)
    }

    fn print(&mut self, label: &str, text: impl Display) {
        if let Err(error) = report::print_line(&format!("{label:8}{text}")) {
            self.output_error = Some(error);
        }
    }
}

//! The failures that the checks have found.

use std::fmt::{self, Display};
use std::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Overlap,
    TokenOutOfOrder,
    NeedlessStop,
    DoubledSlot,
    LostSlot,
    FalseSuccess,
    WrongStatus,
    Stuck,
    LateExpiry,
    Leftover,
}

const PLURALS: [(Finding, &str); 10] = [
    (Finding::Overlap, "overlaps"),
    (Finding::TokenOutOfOrder, "tokens out of order"),
    (Finding::NeedlessStop, "needless stops"),
    (Finding::DoubledSlot, "doubled slots"),
    (Finding::LostSlot, "lost slots"),
    (Finding::FalseSuccess, "false successes"),
    (Finding::WrongStatus, "wrong statuses"),
    (Finding::Stuck, "stuck locks"),
    (Finding::LateExpiry, "late expiries"),
    (Finding::Leftover, "leftovers"),
];

#[derive(Default)]
pub struct Findings(Mutex<Vec<Finding>>);

impl Findings {
    /// Prints a finding and counts it.
    pub fn add(&self, finding: Finding, details: impl Display) {
        println!("{finding:?}: {details}");
        self.0.lock().unwrap().push(finding);
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let found = self.0.lock().unwrap();
        let count = |kind| found.iter().filter(|&&finding| finding == kind).count();
        f.write_str(&PLURALS.map(|(kind, plural)| format!("{} {plural}", count(kind))).join(", "))
    }
}

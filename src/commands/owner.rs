//! Whose reservation a command is about.

use anyhow::{Context, Result};

use crate::cli::parse_owner;
use crate::exit::Status;

const VARIABLE: &str = "ZKLOCK_OWNER";

/// Returns the owner that `--owner` names, or else the environment. An empty variable counts as unset.
pub fn given(option: Option<&str>) -> Result<Option<String>> {
    let variable = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
    match (option, variable) {
        (Some(owner), _) => Ok(Some(owner.into())),
        (None, None) => Ok(None),
        (None, Some(text)) => {
            let owner = text.to_str().ok_or("it is not UTF-8".into()).and_then(parse_owner);
            owner.map(Some).map_err(|why| Status::Config.because(format!("invalid {VARIABLE}: {why}")))
        }
    }
}

/// Makes up a name that nobody else has.
pub fn unique() -> Result<String> {
    Ok(std::fs::read_to_string("/proc/sys/kernel/random/uuid").context("cannot make up an owner")?.trim().into())
}

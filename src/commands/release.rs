//! `zklock release`: ends an owner's reservation.

use anyhow::Result;

use super::connect::Connection;
use super::owner;
use crate::cli::ConnectionOptions;
use crate::exit::Status;
use crate::lock::reservation;

pub fn release(options: &ConnectionOptions, path: &str, owner: Option<&str>) -> Result<()> {
    let no_owner = "release needs --owner or ZKLOCK_OWNER; to end anyone's reservation, use zklock break";
    let owner = owner::given(owner)?.ok_or_else(|| Status::Usage.because(no_owner))?;
    Connection::with(options, |connection| {
        // The status is settled here, so a lost reply below cannot change it.
        let found = connection.retry(|zk| reservation::find(zk, path, &owner))?;
        if found.is_empty() {
            let why = "it may have expired or been broken, and then the work was not protected throughout";
            return Err(Status::Lost.because(format!("'{owner}' holds no reservation of {path}; {why}")));
        }
        Ok(connection.retry(|zk| found.iter().try_for_each(|found| reservation::end(zk, &found.holder)))?)
    })
}

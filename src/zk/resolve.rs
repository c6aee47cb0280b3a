//! The addresses behind the servers' names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::net::{SocketAddr, ToSocketAddrs};

use super::probe::Cause;
use super::settings::Server;
use crate::background;
use crate::exit::Status;

/// Looks names up, and remembers each one's last good addresses for when a look-up fails.
#[derive(Default)]
pub struct Resolver(RefCell<BTreeMap<Server, Vec<SocketAddr>>>);

impl Resolver {
    /// Returns the server's addresses as far as they are known, in the order in which to try them.
    pub fn known(&self, server: &Server) -> Vec<SocketAddr> {
        server.address().map_or_else(|| self.0.borrow().get(server).cloned().unwrap_or_default(), |only| vec![only])
    }

    /// Renews what `known` gives.
    pub async fn look_up(&self, server: &Server) -> Result<(), Cause> {
        let name = (server.host.clone(), server.port);
        let lookup = background::start(move || name.to_socket_addrs()).map_err(|error| {
            Cause::lasting(Status::System, format!("cannot start a thread to look the name up: {error}"))
        })?;
        let unknown = Cause::passing("unknown host");
        let mut addresses: Vec<_> = match lookup.await {
            Ok(addresses) => addresses.collect(),
            Err(error) if error.raw_os_error().is_some() => return Err(Cause::of(&error)),
            // The C library says the same when it has no descriptor to read its files with.
            Err(_) => return Err(File::open("/dev/null").map_or_else(|error| Cause::of(&error), |_| unknown)),
        };
        // Clients spread over the servers, but the family that the system prefers comes first.
        let prefers_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
        fastrand::shuffle(&mut addresses);
        addresses.sort_by_key(|address| address.is_ipv6() != prefers_ipv6);
        self.0.borrow_mut().insert(server.clone(), addresses);
        Ok(())
    }
}

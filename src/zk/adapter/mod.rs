//! The only user of `zookeeper-client`, which does the protocol, TLS and SASL.
//!
//! Its version is pinned. Before changing it, check each of these workarounds against the new source.
//!
//! | The crate | So the adapter |
//! |---|---|
//! | Reconnects with pauses that grow without bound, and spins on an unreachable network | Polls the crate's task on the caller's thread, and drops it when the connection breaks |
//! | Spins after a long suspension | Drops a connection that was not polled for half a session |
//! | Closes a session when the last copy of its client is dropped | Owns every copy, in `Requests` |
//! | Says only that no host is available | Leaves the cause to `zk::probe` |
//! | Sends the login with the connect request, and fails when a Netty server answers it first | Tries again after short pauses, if the server answers a request without a login |
//! | Takes a new session in place of the one to resume | Calls the old one lost |
//! | Reads a reply of any size | Cuts the connection when its buffer passes a limit |
//! | Panics or spins when it cannot have a thread | Gives it addresses, or under TLS, one thread for good |
//! | Asks the KDC on the thread that polls it, and hides the error | Fetches the ticket first, on another thread |
//! | Delegates the user's Kerberos ticket to the server | Has `sys::gssapi` clear that flag |
//! | Hides its socket, and leaves Nagle's algorithm on | Finds the socket among the open descriptors |

mod connection;
mod failure;
#[cfg(feature = "kerberos")]
mod kerberos;
mod options;
mod requests;
mod runtime;
mod types;

pub use connection::{Connection, REPLY_TOO_LARGE, SessionId, SessionToken};
pub use failure::Failure;
#[cfg(feature = "kerberos")]
pub use kerberos::{Kerberos, is_awaiting_kdc};
pub use options::{Credentials, Tls, Transport};
pub use requests::{Reply, Requests};
pub use runtime::start_reactor;
pub use types::{Access, Acl, Answer, Kind, Listing, Node, Op, Stat, Wanted, Written, names, time_of};

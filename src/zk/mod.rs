//! A blocking ZooKeeper client.
//!
//! `Sessions` opens one `Session` after another, and lends the current one out as a `Client`, whose
//! calls wait as a `Policy` says. A session's `Link` moves it to another server when a connection breaks.

mod adapter;
mod bulk;
mod client;
mod delete;
mod dial;
mod error;
mod link;
mod parents;
pub mod path;
mod policy;
mod probe;
mod resolve;
mod session;
mod sessions;
mod settings;
pub mod survey;
mod time;

#[cfg(feature = "kerberos")]
pub use adapter::Kerberos;
pub use adapter::{Access, Kind, Listing, Node, Op, Reply, SessionId, Stat, names, time_of};
pub use client::Client;
pub use delete::PIN_SUFFIX;
pub use dial::Target;
pub use error::{Error, Result, ignore_conflict};
pub use parents::ParentAcls;
pub use policy::{Descriptor, Policy};
pub use sessions::Sessions;
pub use settings::{Credentials, Settings, Tls};

//! A blocking ZooKeeper client: the only user of `zookeeper-client` and its runtime.

mod bulk;
mod connection;
mod diagnosis;
mod dial;
mod error;
mod parents;
pub mod path;
mod request;
mod session;
mod settings;

pub use error::{Error, Result, unless_overtaken};
pub use parents::Ancestry;
pub use request::{Access, Kind, Listing, Node, Op, Reply, Stat, names, time_of};
pub use session::{Session, SessionId, Setbacks};
pub use settings::{Credentials, Settings, Tls};

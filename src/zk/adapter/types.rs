//! What requests carry, and what their answers hold.

use zookeeper_client::Permission;
pub use zookeeper_client::{CreateMode as Kind, Stat};

/// A node's children, and its own stat.
pub type Listing = (Vec<String>, Stat);

/// Returns the names in a listing. A missing directory has none.
pub fn names(listing: Option<Listing>) -> Vec<String> {
    listing.map(|(names, _)| names).unwrap_or_default()
}

pub struct Node {
    pub data: Vec<u8>,
    pub stat: Stat,
}

/// Converts a `ctime` or `mtime`, which the leader's clock sets.
pub fn time_of(milliseconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// A node's ACL as the server shows it to us.
#[derive(Clone, Debug)]
pub struct Acl(pub(super) Vec<zookeeper_client::Acl>);

impl Acl {
    /// Tells whether the server has masked a digest, as it does for an identity without the admin right.
    pub fn is_masked(&self) -> bool {
        self.0.iter().any(|entry| entry.scheme() == "digest" && entry.id().ends_with(":x"))
    }

    /// Tells whether a client without credentials may create or delete the node's children, or give itself that right.
    pub fn lets_anyone_change_children(&self) -> bool {
        let rights = [Permission::CREATE, Permission::DELETE, Permission::ADMIN];
        self.0
            .iter()
            .any(|entry| entry.scheme() == "world" && rights.iter().any(|&right| entry.permission().has(right)))
    }
}

#[derive(Clone, Debug)]
pub enum Access {
    /// The parent's ACL then decides who may create and delete the node, and nobody can change it.
    ReadOnly,
    Inherited(Acl),
    /// Anyone may change the node. This is only for one that is deleted in the transaction that creates it.
    Open,
}

#[derive(Clone, Debug)]
pub enum Op {
    Create { path: String, data: Vec<u8>, kind: Kind, access: Access },
    Set { path: String, data: Vec<u8>, version: Option<i32> },
    Delete { path: String, version: Option<i32> },
    Check { path: String, version: Option<i32> },
}

impl Op {
    pub fn ephemeral(path: String, data: Vec<u8>) -> Self {
        Self::Create { path, data, kind: Kind::Ephemeral, access: Access::ReadOnly }
    }

    pub fn delete(path: String) -> Self {
        Self::Delete { path, version: None }
    }

    pub fn path(&self) -> &str {
        let (Self::Create { path, .. } | Self::Set { path, .. } | Self::Delete { path, .. } | Self::Check { path, .. }) =
            self;
        path
    }
}

/// What a successful write tells.
#[derive(Default)]
pub struct Written {
    /// The paths made, in order.
    pub created: Vec<String>,
    /// The stat of the last node whose data was set.
    pub stat: Option<Stat>,
}

/// What a batch reads of each node.
#[derive(Clone, Copy)]
pub enum Wanted {
    Children,
    Data,
}

pub enum Answer {
    Children(Vec<String>),
    Data(Node),
}

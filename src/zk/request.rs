//! Requests. Each is sent when it is made, so several travel together; `Session::wait` takes a reply.

use std::task::{Context, Poll, Waker};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, MaybeDone, maybe_done};
pub use zookeeper_client::Stat;
use zookeeper_client::{Acl, Acls, Client, CreateMode, Error as ClientError, MultiWriteError, MultiWriteResult};

use super::connection::Watches;
use super::parents::ShownAcl;
use super::{Error, Result, Session};

/// A node's children, and its own stat.
pub type Listing = (Vec<String>, Stat);

/// A missing directory has no children.
pub fn names(listing: Option<Listing>) -> Vec<String> {
    listing.map(|(names, _)| names).unwrap_or_default()
}

pub struct Node {
    pub data: Vec<u8>,
    pub stat: Stat,
}

/// A `ctime` or `mtime`, which the leader's clock sets.
pub fn time_of(milliseconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

#[derive(Clone, Debug)]
pub enum Access {
    /// The parent's ACL then decides who may create and delete the node, and nobody can change it.
    ReadOnly,
    Inherited(Vec<Acl>),
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Persistent,
    Container,
    Ephemeral,
    EphemeralSequential,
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
    /// Of the last node set.
    pub stat: Option<Stat>,
}

/// Dropping a reply does not take its request back.
pub struct Reply<T> {
    /// Which of the session's connections carried the request.
    pub(super) connection: u64,
    future: MaybeDone<LocalBoxFuture<'static, Result<T>>>,
}

impl<T> Reply<T> {
    pub(super) fn poll(&mut self, cx: &mut Context) -> Poll<Result<T>> {
        let ready = self.future.poll_unpin(cx);
        ready.map(|()| std::pin::Pin::new(&mut self.future).take_output().expect("a reply is taken once"))
    }
}

/// In all reads, a missing node is None.
impl Session {
    pub fn stat(&self, path: &str) -> Reply<Option<Stat>> {
        self.read(path, async |client, path, _| client.check_stat(path).await?.ok_or(ClientError::NoNode))
    }

    pub fn data(&self, path: &str) -> Reply<Option<Node>> {
        self.read(path, async |client, path, _| client.get_data(path).await.map(|(data, stat)| Node { data, stat }))
    }

    pub fn children(&self, path: &str) -> Reply<Option<Listing>> {
        self.read(path, async |client, path, _| client.get_children(path).await)
    }

    pub fn acl(&self, path: &str) -> Reply<Option<ShownAcl>> {
        self.read(path, async |client, path, _| Ok(ShownAcl(client.get_acl(path).await?.0)))
    }

    /// Reads a node and, only if it exists, has `idle` return when it changes.
    pub fn watch(&self, path: &str) -> Reply<Option<Node>> {
        self.read(path, async |client, path, watches| {
            let (data, stat, watch) = client.get_and_watch_data(path).await?;
            watches.borrow_mut().insert(path.into(), watch.changed().map(drop).boxed_local());
            Ok(Node { data, stat })
        })
    }

    /// Whether a watch on the node is set and has not fired.
    pub fn is_watching(&self, path: &str) -> bool {
        self.client().1.is_some_and(|(_, watches)| watches.borrow().contains_key(path))
    }

    /// Has `idle` return when the node is created. The server keeps this watch until it disconnects.
    pub fn watch_creation(&self, path: &str) -> Reply<Option<Stat>> {
        self.read(path, async |client, path, watches| {
            let (stat, watch) = client.check_and_watch_stat(path).await?;
            watches.borrow_mut().insert(path.into(), watch.changed().map(drop).boxed_local());
            stat.ok_or(ClientError::NoNode)
        })
    }

    /// All or nothing.
    pub fn write(&self, ops: Vec<Op>) -> Reply<Written> {
        self.send(async move |client, _| {
            let results = commit(&client, &ops).await.map_err(|error| match error {
                MultiWriteError::OperationFailed { index, source } => match (&ops[index], source) {
                    // It is the parent's ACL that decides these.
                    (op @ (Op::Create { .. } | Op::Delete { .. }), ClientError::NoAuth) => {
                        Error::Denied(super::path::parent(op.path()).into())
                    }
                    (op, source) => Error::from_client(source, op.path()),
                },
                MultiWriteError::RequestFailed { source } => Error::from_client(source, ops[0].path()),
            })?;
            let mut written = Written::default();
            for result in results {
                match result {
                    MultiWriteResult::Create { path, .. } => written.created.push(path),
                    MultiWriteResult::SetData { stat } => written.stat = Some(stat),
                    _ => {}
                }
            }
            Ok(written)
        })
    }

    /// A write that changes nothing. A quorum must commit it, and the leader first checks the session,
    /// even where the check itself then fails.
    pub(super) fn heartbeat(&self) -> Reply<()> {
        self.send(async |client, _| match commit(&client, &[Op::Check { path: "/".into(), version: None }]).await {
            Ok(_) | Err(MultiWriteError::OperationFailed { source: ClientError::NoAuth | ClientError::NoNode, .. }) => {
                Ok(())
            }
            Err(error) => Err(Error::from_client(error.into(), "/")),
        })
    }

    fn read<T: 'static>(
        &self,
        path: &str,
        request: impl AsyncFnOnce(&Client, &str, Watches) -> Result<T, ClientError> + 'static,
    ) -> Reply<Option<T>> {
        let path = path.to_owned();
        self.send(async move |client, watches| match request(&client, &path, watches).await {
            Err(ClientError::NoNode) => Ok(None),
            answer => answer.map(Some).map_err(|error| Error::from_client(error, &path)),
        })
    }

    pub(super) fn send<T: 'static>(
        &self,
        request: impl AsyncFnOnce(Client, Watches) -> Result<T> + 'static,
    ) -> Reply<T> {
        let (connection, parts) = self.client();
        let future = async move {
            let (client, watches) = parts.ok_or(Error::Disconnected)?;
            request(client, watches).await
        };
        // The first poll queues the request, which fixes its order among the others.
        let mut future = maybe_done(future.boxed_local());
        let _ = future.poll_unpin(&mut Context::from_waker(Waker::noop()));
        Reply { connection, future }
    }
}

async fn commit(client: &Client, ops: &[Op]) -> Result<Vec<MultiWriteResult>, MultiWriteError> {
    let mut writer = client.new_multi_writer();
    for op in ops {
        match op {
            Op::Create { path, data, kind, access } => {
                let mode = match kind {
                    Kind::Persistent => CreateMode::Persistent,
                    Kind::Container => CreateMode::Container,
                    Kind::Ephemeral => CreateMode::Ephemeral,
                    Kind::EphemeralSequential => CreateMode::EphemeralSequential,
                };
                let acls = match access {
                    Access::ReadOnly => Acls::anyone_read(),
                    Access::Inherited(acl) => Acls::new(acl),
                };
                writer.add_create(path, data, &mode.with_acls(acls))
            }
            Op::Set { path, data, version } => writer.add_set_data(path, data, *version),
            Op::Delete { path, version } => writer.add_delete(path, *version),
            Op::Check { path, version } => writer.add_check_version(path, version.unwrap_or(-1)),
        }?;
    }
    writer.commit().await
}

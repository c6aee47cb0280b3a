//! Requests. Each is queued when it is made, so several travel together; `Client::wait` takes a reply.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use zookeeper_client::{Acls, Client, Error as CrateError, MultiReadResult, MultiWriteError, MultiWriteResult};

use super::types::{Access, Acl, Answer, Listing, Node, Op, Stat, Wanted, Written};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::error::{Error, Result};
use crate::zk::path;

/// The watches by path. Each is ready when its node has changed.
type Watches = Rc<RefCell<HashMap<String, LocalBoxFuture<'static, ()>>>>;

/// The answer to a request, once it has come. Dropping it does not take the request back.
pub struct Reply<T>(oneshot::Receiver<Result<T>>);

impl<T> Reply<T> {
    pub fn take(&mut self) -> Option<Result<T>> {
        self.0.try_recv().unwrap_or(Some(Err(Error::Disconnected)))
    }
}

/// The requests and watches of one connection. The default has no connection, and fails every request.
#[derive(Default)]
pub struct Requests {
    client: Option<Client>,
    /// The requests under way, oldest first, as the server answers them. Each fails if its answer ends the connection.
    unanswered: RefCell<VecDeque<LocalBoxFuture<'static, Result<()>>>>,
    watches: Watches,
    pub last_answer: Option<Moment>,
}

/// In all reads, a missing node is None.
impl Requests {
    pub fn stat(&self, path: &str) -> Reply<Option<Stat>> {
        self.read(path, async |client, path| client.check_stat(path).await?.ok_or(CrateError::NoNode))
    }

    pub fn data(&self, path: &str) -> Reply<Option<Node>> {
        self.read(path, async |client, path| client.get_data(path).await.map(|(data, stat)| Node { data, stat }))
    }

    pub fn children(&self, path: &str) -> Reply<Option<Listing>> {
        self.read(path, async |client, path| client.get_children(path).await)
    }

    pub fn acl(&self, path: &str) -> Reply<Option<Acl>> {
        self.read(path, async |client, path| Ok(Acl(client.get_acl(path).await?.0)))
    }

    /// Reads a node and, only if it exists, has `Client::idle` return when it changes.
    pub fn watch(&self, path: &str) -> Reply<Option<Node>> {
        let watches = self.watches.clone();
        self.read(path, async move |client, path| {
            let (data, stat, watch) = client.get_and_watch_data(path).await?;
            watches.borrow_mut().insert(path.into(), watch.changed().map(drop).boxed_local());
            Ok(Node { data, stat })
        })
    }

    /// Has `Client::idle` return when the node is created. The server keeps this watch until it disconnects.
    pub fn watch_creation(&self, path: &str) -> Reply<Option<Stat>> {
        let watches = self.watches.clone();
        self.read(path, async move |client, path| {
            let (stat, watch) = client.check_and_watch_stat(path).await?;
            watches.borrow_mut().insert(path.into(), watch.changed().map(drop).boxed_local());
            stat.ok_or(CrateError::NoNode)
        })
    }

    /// Tells whether a watch on the node is set and has not fired.
    pub fn is_watching(&self, path: &str) -> bool {
        self.watches.borrow().contains_key(path)
    }

    /// Writes all the operations in one transaction, or none.
    pub fn write(&self, ops: Vec<Op>) -> Reply<Written> {
        self.send(async move |client| {
            let results = commit(&client, &ops).await.map_err(|error| match error {
                MultiWriteError::OperationFailed { index, source } => match (&ops[index], source) {
                    // It is the parent's ACL that decides these.
                    (op @ (Op::Create { .. } | Op::Delete { .. }), CrateError::NoAuth) => {
                        Error::Denied(path::parent(op.path()).into())
                    }
                    (op, source) => translate(source, op.path()),
                },
                MultiWriteError::RequestFailed { source } => translate(source, ops[0].path()),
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

    /// Sends a write that changes nothing. A quorum must commit it, and the leader first checks the
    /// session, even where the check itself then fails.
    pub(in crate::zk) fn heartbeat(&self) -> Reply<()> {
        self.send(async |client| match commit(&client, &[Op::Check { path: "/".into(), version: None }]).await {
            Ok(_) | Err(MultiWriteError::OperationFailed { source: CrateError::NoAuth | CrateError::NoNode, .. }) => {
                Ok(())
            }
            Err(error) => Err(translate(error.into(), "/")),
        })
    }

    /// Reads several nodes in one request. A single node is read in the way that ZooKeeper 3.5 knows.
    pub(in crate::zk) fn batch(&self, wanted: Wanted, paths: Vec<String>) -> Reply<Vec<(String, Result<Answer>)>> {
        self.send(async move |client| {
            let results = read_batch(&client, wanted, &paths).await.map_err(|error| match error {
                CrateError::Unimplemented if paths.len() > 1 => Error::Disconnected,
                error => translate(error, &paths[0]),
            })?;
            let answer = |(path, result): (String, _)| match result {
                MultiReadResult::Children { children } => (path, Ok(Answer::Children(children))),
                MultiReadResult::Data { data, stat } => (path, Ok(Answer::Data(Node { data, stat }))),
                MultiReadResult::Error { err } => (path.clone(), Err(translate(err, &path))),
                _ => (path.clone(), Err(translate(CrateError::Unimplemented, &path))),
            };
            Ok(paths.into_iter().zip(results).map(answer).collect())
        })
    }

    fn read<T: 'static>(
        &self,
        path: &str,
        request: impl AsyncFnOnce(&Client, &str) -> Result<T, CrateError> + 'static,
    ) -> Reply<Option<T>> {
        let path = path.to_owned();
        self.send(async move |client| match request(&client, &path).await {
            Err(CrateError::NoNode) => Ok(None),
            answer => answer.map(Some).map_err(|error| translate(error, &path)),
        })
    }

    fn send<T: 'static>(&self, request: impl AsyncFnOnce(Client) -> Result<T> + 'static) -> Reply<T> {
        let (sender, receiver) = oneshot::channel();
        let Some(client) = self.client.clone() else { return Reply(receiver) };
        let exchange = async move {
            match request(client).await {
                // Dropping the sender says `Disconnected`.
                Err(end @ (Error::Disconnected | Error::SessionLost)) => return Err(end),
                answer => drop(sender.send(answer)),
            }
            Ok(())
        };
        // The first poll queues the request, which fixes its order among the others.
        let mut exchange = exchange.boxed_local();
        let done = (&mut exchange).now_or_never();
        self.unanswered.borrow_mut().push_back(done.map_or(exchange, |done| async { done }.boxed_local()));
        Reply(receiver)
    }

    pub(super) fn over(client: Client) -> Self {
        Self { client: Some(client), ..Self::default() }
    }

    /// Hands out the answers that have come.
    pub(super) fn deliver(&mut self) -> Result<()> {
        let unanswered = self.unanswered.get_mut();
        while let Some(delivered) = unanswered.front_mut().and_then(FutureExt::now_or_never) {
            unanswered.pop_front();
            self.last_answer = Some(Moment::now());
            delivered?;
        }
        Ok(())
    }

    /// Forgets the watches that have fired, and says whether there were any.
    pub(in crate::zk) fn take_fired_watches(&self) -> bool {
        let mut watches = self.watches.borrow_mut();
        let before = watches.len();
        watches.retain(|_, watch| watch.now_or_never().is_none());
        watches.len() < before
    }

    /// Queues the request that closes the session, behind all others.
    pub(in crate::zk) fn close_session(&mut self) {
        self.client = None;
        self.unanswered.get_mut().clear();
    }
}

async fn commit(client: &Client, ops: &[Op]) -> Result<Vec<MultiWriteResult>, MultiWriteError> {
    let mut writer = client.new_multi_writer();
    for op in ops {
        match op {
            Op::Create { path, data, kind, access } => {
                let acls = match access {
                    Access::ReadOnly => Acls::anyone_read(),
                    Access::Open => Acls::anyone_all(),
                    Access::Inherited(acl) => Acls::new(&acl.0),
                };
                writer.add_create(path, data, &kind.with_acls(acls))
            }
            Op::Set { path, data, version } => writer.add_set_data(path, data, *version),
            Op::Delete { path, version } => writer.add_delete(path, *version),
            Op::Check { path, version } => writer.add_check_version(path, version.unwrap_or(-1)),
        }?;
    }
    writer.commit().await
}

async fn read_batch(client: &Client, wanted: Wanted, paths: &[String]) -> Result<Vec<MultiReadResult>, CrateError> {
    let result = match (wanted, paths) {
        (Wanted::Children, [dir]) => {
            client.get_children(dir).await.map(|(children, _)| MultiReadResult::Children { children })
        }
        (Wanted::Data, [path]) => client.get_data(path).await.map(|(data, stat)| MultiReadResult::Data { data, stat }),
        _ => {
            let mut batch = client.new_multi_reader();
            paths.iter().try_for_each(|path| match wanted {
                Wanted::Children => batch.add_get_children(path),
                Wanted::Data => batch.add_get_data(path),
            })?;
            return batch.commit().await;
        }
    };
    match result {
        Err(err @ (CrateError::NoNode | CrateError::NoAuth)) => Ok(vec![MultiReadResult::Error { err }]),
        result => Ok(vec![result?]),
    }
}

fn translate(error: CrateError, path: &str) -> Error {
    /// Only a leader sends this code, which the crate does not know. A follower calls the session expired.
    const EPHEMERAL_ON_LOCAL_SESSION: i32 = -120;
    let path = path.to_owned();
    match error {
        // `Custom` is any failure of the socket, and a timeout.
        CrateError::ConnectionLoss | CrateError::Custom(_) | CrateError::SessionMoved | CrateError::Throttled => {
            Error::Disconnected
        }
        CrateError::SessionExpired => Error::SessionLost,
        CrateError::UnexpectedErrorCode(EPHEMERAL_ON_LOCAL_SESSION) => Error::sessions_are_local(),
        CrateError::NoNode => Error::NoNode(path),
        CrateError::NodeExists => Error::Exists(path),
        CrateError::NotEmpty => Error::NotEmpty(path),
        CrateError::BadVersion => Error::BadVersion(path),
        CrateError::NoChildrenForEphemerals => Error::EphemeralParent(path::parent(&path).into()),
        CrateError::NoAuth | CrateError::AuthFailed => Error::Denied(path),
        CrateError::Unimplemented | CrateError::MarshallingError => {
            Error::config(format!("the server did not understand a request on {path}; use ZooKeeper 3.5+"))
        }
        CrateError::QuotaExceeded => Error::OverQuota(path),
        other => Error::Fatal(Status::Unavailable, format!("ZooKeeper failed on {path}: {other}")),
    }
}

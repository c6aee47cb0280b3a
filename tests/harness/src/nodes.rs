//! A plain ZooKeeper session, for looking at and tampering with nodes.

use futures::executor::block_on;
use zookeeper_client::{Acls, Client, Connector, CreateMode, Error};

use crate::PATIENCE;

pub struct Nodes {
    /// The client, for anything that the methods lack: `block_on(nodes.client.get_acl(path))`.
    pub client: Client,
}

struct ThreadPerTask;

impl spawns_core::Spawn for ThreadPerTask {
    fn spawn(&self, task: spawns_core::Task) {
        std::thread::spawn(move || block_on(Box::into_pin(task.future)));
    }
}

impl Nodes {
    pub fn connect(servers: &str) -> Self {
        Self::connect_with(Client::connector(), servers)
    }

    pub fn connect_with(connector: Connector, servers: &str) -> Self {
        let _scope = spawns_core::enter(&ThreadPerTask);
        Self { client: block_on(connector.with_session_timeout(PATIENCE).connect(servers)).unwrap() }
    }

    /// Returns the sorted names of a node's children. A missing node has none.
    pub fn children(&self, path: &str) -> Vec<String> {
        let mut names = match block_on(self.client.list_children(path)) {
            Err(Error::NoNode) => vec![],
            names => names.unwrap(),
        };
        names.sort();
        names
    }

    pub fn exists(&self, path: &str) -> bool {
        block_on(self.client.check_stat(path)).unwrap().is_some()
    }

    pub fn data(&self, path: &str) -> Vec<u8> {
        block_on(self.client.get_data(path)).unwrap().0
    }

    /// Creates or overwrites a persistent node, and its parents.
    pub fn put(&self, path: &str, data: &[u8]) {
        block_on(self.client.mkdir(path, &CreateMode::Persistent.with_acls(Acls::anyone_all()))).unwrap();
        block_on(self.client.set_data(path, data, None)).unwrap();
    }

    /// Creates a node of any mode, and returns its path.
    pub fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> String {
        let (_, sequence) = block_on(self.client.create(path, data, &mode.with_acls(Acls::anyone_all()))).unwrap();
        if sequence.into_i64() < 0 { path.to_owned() } else { format!("{path}{sequence}") }
    }

    /// Deletes a node and all below it; a missing one is fine.
    pub fn delete(&self, path: &str) {
        self.children(path).iter().for_each(|child| self.delete(&format!("{path}/{child}")));
        match block_on(self.client.delete(path, None)) {
            Err(Error::NoNode) => {}
            deleted => deleted.unwrap(),
        }
    }
}

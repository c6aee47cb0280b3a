//! Reading many nodes. A request costs the server far more than a node does, so they go in batches.

use std::collections::{HashMap, VecDeque};

use super::adapter::{Answer, Node, Wanted};
use super::client::Client;
use super::error::{Error, Result};

/// How many nodes are asked for and not yet answered. Each answer may be a megabyte.
const WINDOW: usize = 128;

/// The paths that an ACL hides.
pub type Unreadable = Vec<String>;

/// All of these pass over a missing node, and belong inside `retry`.
impl Client<'_> {
    /// Lists directories, in no fixed order. `visit` may add more.
    pub fn list_many(
        &mut self,
        dirs: Vec<String>,
        mut visit: impl FnMut(String, Vec<String>, &mut Vec<String>),
    ) -> Result<Unreadable> {
        self.pipeline(Wanted::Children, dirs, |dir, answer, dirs| {
            if let Answer::Children(children) = answer {
                visit(dir, children, dirs);
            }
        })
    }

    /// Reads nodes, in no fixed order.
    pub fn read_many(&mut self, paths: Vec<String>, mut visit: impl FnMut(String, Node)) -> Result<Unreadable> {
        self.pipeline(Wanted::Data, paths, |path, answer, _| {
            if let Answer::Data(node) = answer {
                visit(path, node);
            }
        })
    }

    /// Does as `read_many`, but fails if an ACL hides a node.
    pub fn read_each(&mut self, paths: Vec<String>, visit: impl FnMut(String, Node)) -> Result<()> {
        self.read_many(paths, visit)?.into_iter().next().map_or(Ok(()), |path| Err(Error::Denied(path)))
    }

    /// Reads nodes into a map by path, and fails if an ACL hides one.
    pub fn read_all(&mut self, paths: Vec<String>) -> Result<HashMap<String, Node>> {
        let mut nodes = HashMap::new();
        self.read_each(paths, |path, node| drop(nodes.insert(path, node))).map(|()| nodes)
    }

    fn pipeline(
        &mut self,
        wanted: Wanted,
        mut queue: Vec<String>,
        mut visit: impl FnMut(String, Answer, &mut Vec<String>),
    ) -> Result<Unreadable> {
        let batch_size = match wanted {
            // ZooKeeper 3.5 hangs up on a batch, as any server does on one whose paths pass 1 MiB.
            _ if self.connection_epoch() > 0 => 1,
            Wanted::Children => 64,
            // The server builds a reply in about three times its size.
            Wanted::Data => 16,
        };
        let (mut under_way, mut unreadable) = (VecDeque::new(), vec![]);
        loop {
            while !queue.is_empty() && under_way.len() < WINDOW / batch_size {
                under_way.push_back(self.batch(wanted, queue.split_off(queue.len().saturating_sub(batch_size))));
            }
            let Some(reply) = under_way.pop_front() else { return Ok(unreadable) };
            for (path, answer) in self.wait(reply)? {
                match answer {
                    Ok(answer) => visit(path, answer, &mut queue),
                    Err(Error::NoNode(_)) => {}
                    Err(Error::Denied(_)) => unreadable.push(path),
                    Err(error) => return Err(error),
                }
            }
        }
    }
}

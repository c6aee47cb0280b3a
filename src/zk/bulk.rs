//! Reading many nodes. A request costs the server far more than a node does, so they go in batches.

use std::collections::VecDeque;

use zookeeper_client::{Client, Error as ClientError, MultiReadResult};

use super::{Error, Node, Reply, Result, Session};

/// How many nodes are asked for and not yet answered. Each answer may be a megabyte.
const WINDOW: usize = 128;

#[derive(Clone, Copy)]
enum Wanted {
    Children,
    Data,
}

/// Both pass over a missing node, and belong inside `retry`.
impl Session {
    /// Lists directories, in no fixed order. `visit` may add more.
    pub fn list_many(
        &mut self,
        dirs: Vec<String>,
        mut visit: impl FnMut(String, Vec<String>, &mut Vec<String>),
    ) -> Result<Unreadable> {
        self.pipeline(Wanted::Children, dirs, |dir, answer, dirs| {
            if let MultiReadResult::Children { children } = answer {
                visit(dir, children, dirs);
            }
        })
    }

    pub fn read_many(&mut self, paths: Vec<String>, mut visit: impl FnMut(String, Node)) -> Result<Unreadable> {
        self.pipeline(Wanted::Data, paths, |path, answer, _| {
            if let MultiReadResult::Data { data, stat } = answer {
                visit(path, Node { data, stat });
            }
        })
    }

    fn pipeline(
        &mut self,
        wanted: Wanted,
        mut queue: Vec<String>,
        mut visit: impl FnMut(String, MultiReadResult, &mut Vec<String>),
    ) -> Result<Unreadable> {
        let batch_size = match wanted {
            // ZooKeeper 3.5 hangs up on a batch, as any server does on one whose paths pass 1 MiB.
            _ if self.breaks() > 0 => 1,
            Wanted::Children => 64,
            // The server builds a reply in about three times its size.
            Wanted::Data => 16,
        };
        let (mut under_way, mut unreadable) = (VecDeque::new(), vec![]);
        loop {
            while !queue.is_empty() && under_way.len() < WINDOW / batch_size {
                under_way.push_back(self.ask(wanted, queue.split_off(queue.len().saturating_sub(batch_size))));
            }
            let Some(reply) = under_way.pop_front() else { return Ok(unreadable) };
            for (path, answer) in self.wait(reply)? {
                match answer {
                    MultiReadResult::Error { err: ClientError::NoNode } => {}
                    MultiReadResult::Error { err: ClientError::NoAuth } => unreadable.push(path),
                    MultiReadResult::Error { err } => return Err(Error::from_client(err, &path)),
                    answer => visit(path, answer, &mut queue),
                }
            }
        }
    }

    fn ask(&self, wanted: Wanted, paths: Vec<String>) -> Reply<Vec<(String, MultiReadResult)>> {
        self.send(async move |client, _| match read(&client, wanted, &paths).await {
            Ok(answers) => Ok(paths.into_iter().zip(answers).collect()),
            Err(ClientError::Unimplemented) if paths.len() > 1 => Err(Error::Disconnected),
            Err(error) => Err(Error::from_client(error, &paths[0])),
        })
    }
}

/// The paths that an ACL hides.
pub type Unreadable = Vec<String>;

async fn read(client: &Client, wanted: Wanted, paths: &[String]) -> Result<Vec<MultiReadResult>, ClientError> {
    let answer = match (wanted, paths) {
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
    match answer {
        Err(err @ (ClientError::NoNode | ClientError::NoAuth)) => Ok(vec![MultiReadResult::Error { err }]),
        answer => Ok(vec![answer?]),
    }
}

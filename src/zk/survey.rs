//! One visit to each address of each server, all at once.

use std::net::SocketAddr;
use std::task::Poll;
use std::time::Duration;

use futures::executor::block_on;
use futures::future::{join_all, poll_fn};

use super::adapter::{Connection, Reply, Transport, start_reactor};
use super::dial::Target;
use super::error::Error;
use super::probe::{self, Cause};
use super::resolve::Resolver;
use super::settings::{Server, Settings};
use crate::clock::Moment;

/// What one address, or a name without any, has shown.
pub struct Visit {
    pub target: Target,
    pub outcome: Result<Answers, Cause>,
}

/// What a working server has told.
#[derive(Clone)]
pub struct Answers {
    pub granted: Duration,
    /// The round trip of one write.
    pub write_time: Duration,
    /// Whether it has the node that `revisit` asked for.
    pub has_node: bool,
}

/// Visits every address of every server within the connect timeout. Each inner list is of one server.
pub fn visit_all(settings: &Settings) -> Vec<Vec<Visit>> {
    start_reactor();
    let (resolver, until) = (Resolver::default(), Moment::now() + settings.connect_timeout);
    let visit_server = async |server: &Server| {
        if server.address().is_none() {
            let looked_up = probe::within(until - Moment::now(), resolver.look_up(server)).await;
            if let Err(cause) = looked_up.unwrap_or(Err(Cause::passing("no answer to the look-up of its name"))) {
                return vec![Visit { target: Target::name(server), outcome: Err(cause) }];
            }
        }
        let mut addresses = resolver.known(server);
        addresses.sort();
        addresses.dedup();
        let targets = addresses.into_iter().map(|address| Target { server: server.clone(), address: Some(address) });
        join_all(targets.map(|target| visit(target, settings.transport(), None, until))).await
    };
    block_on(join_all(settings.servers.list.iter().map(visit_server)))
}

/// Visits these addresses again, and asks each for a node.
pub fn revisit(settings: &Settings, targets: &[Target], node: &str) -> Vec<Visit> {
    let until = Moment::now() + settings.connect_timeout;
    block_on(join_all(targets.iter().map(|target| visit(target.clone(), settings.transport(), Some(node), until))))
}

async fn visit(target: Target, transport: Transport, node: Option<&str>, until: Moment) -> Visit {
    let (host, address) = (&target.server.host, target.address.expect("only an address is visited"));
    let outcome = probe::within(until - Moment::now(), connect_and_write(host, address, &transport, node)).await;
    Visit { outcome: outcome.unwrap_or_else(|| Err(Cause::no_answer())), target }
}

async fn connect_and_write(
    host: &str,
    address: SocketAddr,
    transport: &Transport,
    node: Option<&str>,
) -> Result<Answers, Cause> {
    let tls = transport.tls.as_ref();
    // Under TLS the session may land on any address of the name, so this one is tried by itself first.
    if tls.is_some() && host != address.ip().to_string() {
        probe::shake_hands(host, address, tls).await?;
    }
    let mut connection = match Connection::open(host, address, transport, None).await {
        Ok(connection) => connection,
        Err(failure) => match Cause::of_failure(failure) {
            Some(cause) => return Err(cause),
            None => return Err(probe::explain(host, address, tls).await),
        },
    };
    // Once a write is answered, the server has all that its ensemble committed before.
    let (sent, write) = (Moment::now(), connection.requests.heartbeat());
    let read = node.map(|node| connection.requests.stat(node));
    answer(&mut connection, write).await?;
    let write_time = Moment::now() - sent;
    let has_node = if let Some(read) = read { answer(&mut connection, read).await?.is_some() } else { false };
    connection.requests.close_session();
    poll_fn(|cx| if connection.poll(cx).is_ok() { Poll::Pending } else { Poll::Ready(()) }).await;
    Ok(Answers { granted: connection.granted, write_time, has_node })
}

async fn answer<T>(connection: &mut Connection, mut reply: Reply<T>) -> Result<T, Cause> {
    let answer = poll_fn(|cx| match (connection.poll(cx), reply.take()) {
        (_, Some(answer)) => Poll::Ready(answer),
        (Err(error), None) => Poll::Ready(Err(error)),
        (Ok(()), None) => Poll::Pending,
    });
    answer.await.map_err(|error: Error| Cause::passing(format!("it gave a session, but then {error}")))
}

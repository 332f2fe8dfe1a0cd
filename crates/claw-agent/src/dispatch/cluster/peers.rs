//! What nodes tell each other about themselves.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use claw_protocol::{AccountId, AgentId, UserId, adapter::Link};
use claw_store::{Standing, StoreError};
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::report::{Health, NodeHealth};

/// A summary of the other nodes that are not stopping.
#[derive(Default, PartialEq)]
pub(super) struct Peers {
    pub(super) any_staying: bool,
    pub(super) connected: HashSet<AccountId>,
    pub(super) agents: HashSet<AgentId>,
}

/// What one node publishes. Nodes of different releases read each other's, so a missing field is no error.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    version: String,
    is_stopping: bool,
    agents: BTreeSet<AgentId>,
    /// The accounts whose adapters run on the node.
    accounts: BTreeMap<AccountId, Presence>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Presence {
    bot: Option<UserId>,
    /// Why the account is not connected, if it is not.
    down: Option<String>,
}

/// Publishes the status of this node, and reads that of the others.
pub(super) fn exchange(cluster: &Cluster) {
    cluster.node.publish(serde_json::json!(own_status(cluster)));
    let setup = cluster.setup.get();
    let mut peers = Peers::default();
    for (_, status) in others(cluster).into_iter().filter(|(_, status)| !status.is_stopping) {
        peers.any_staying = true;
        peers.agents.extend(status.agents);
        for (id, presence) in status.accounts {
            if let Some(bot) = presence.bot
                && let Some(account) = setup.accounts.get(&id)
                && !account.is_up()
            {
                account.state.set_bot(bot);
            }
            if presence.down.is_none() {
                peers.connected.insert(id);
            }
        }
    }
    cluster.peers.send_if_modified(|known| std::mem::replace(known, peers) != *known);
}

/// Makes `health` that of the deployment, as this node sees it.
pub(super) fn add_health(cluster: &Cluster, health: &mut Health) {
    match cluster.node.standing() {
        Standing::Good => {}
        Standing::Unreachable(why) | Standing::Lapsed(why) => health.store_error = Some(why),
        _ => health.store_error = Some(StoreError::Evicted.to_string()),
    }
    let own = own_status(cluster);
    let running_here: Vec<_> = own.accounts.keys().cloned().collect();
    let nodes = std::iter::once((cluster.node.name().to_owned(), own)).chain(others(cluster));
    for (index, (name, status)) in nodes.enumerate() {
        let mut connected = Vec::new();
        for (id, presence) in status.accounts {
            match (health.accounts.get_mut(&id), presence.down) {
                (link, None) => {
                    if let Some(link) = link {
                        *link = Link::Up;
                    }
                    connected.push(id);
                }
                (Some(link @ Link::Down(_)), Some(why)) if !running_here.contains(&id) => {
                    *link = Link::Down(format!("on {name}: {why}"));
                }
                _ => {}
            }
        }
        health.nodes.push(NodeHealth {
            name,
            is_this: index == 0,
            is_stopping: status.is_stopping,
            version: status.version,
            accounts: connected,
        });
    }
}

/// Returns the name and status of each other node. One that has published nothing readable has the default status.
fn others(cluster: &Cluster) -> Vec<(String, Status)> {
    let peers = cluster.node.peers();
    peers
        .iter()
        .map(|peer| (peer.name.clone(), Status::deserialize(&peer.status).unwrap_or_default()))
        .collect()
}

fn own_status(cluster: &Cluster) -> Status {
    let setup = cluster.setup.get();
    let running = setup.accounts.values().filter(|account| account.state.is_running());
    let accounts = running.map(|account| {
        let down = match account.state.link() {
            Link::Down(why) => Some(why),
            _ => None,
        };
        (account.id.clone(), Presence { bot: account.bot(), down })
    });
    Status {
        version: env!("CARGO_PKG_VERSION").into(),
        is_stopping: cluster.supervisor.draining.is_cancelled(),
        agents: setup.agents.keys().cloned().collect(),
        accounts: accounts.collect(),
    }
}

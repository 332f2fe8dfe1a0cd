//! What nodes tell each other about themselves.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use claw_protocol::{AccountId, AgentId, UserId, adapter::Link};
use claw_store::Standing;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::{Health, core::Core, lock};

/// One node of a deployment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeHealth {
    /// Its name.
    pub name: String,
    /// Whether it is the one that reports.
    pub is_this: bool,
    /// Whether it is shutting down.
    pub is_stopping: bool,
    /// The release that it runs.
    pub version: String,
    /// The accounts that it has a connection for.
    pub accounts: Vec<AccountId>,
}

/// What the other nodes add up to.
#[derive(Default, PartialEq)]
pub(super) struct Peers {
    pub(super) any_staying: bool,
    pub(super) connected: HashSet<AccountId>,
    pub(super) agents: HashSet<AgentId>,
}

/// Nodes of two releases read each other's, so a missing field is no error.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    version: String,
    is_stopping: bool,
    agents: BTreeSet<AgentId>,
    /// The accounts whose adapters run here.
    accounts: BTreeMap<AccountId, Presence>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Presence {
    bot: Option<UserId>,
    /// Why it is not connected.
    down: Option<String>,
}

/// Tells the others how this node is, and takes in how they are.
pub(super) fn exchange(core: &Core, cluster: &Cluster) {
    cluster.node.publish(serde_json::json!(Status::of(core)));
    let (setup, mut peers) = (core.setup(), Peers::default());
    for (_, status) in others(cluster).into_iter().filter(|(_, status)| !status.is_stopping) {
        peers.any_staying = true;
        peers.agents.extend(status.agents);
        for (id, Presence { bot, down }) in status.accounts {
            if let Some(account) = setup.accounts.get(&id).filter(|it| bot.is_some() && !it.is_up())
            {
                *lock(&account.state.bot) = bot;
            }
            peers.connected.extend(down.is_none().then_some(id));
        }
    }
    cluster.peers.send_if_modified(|known| std::mem::replace(known, peers) != *known);
}

/// Makes `health` that of the deployment, as this node sees it.
pub(crate) fn add_health(core: &Core, health: &mut Health) {
    let Some(cluster) = &core.cluster else { return };
    match cluster.node.standing() {
        Standing::Good => {}
        Standing::Unreachable(why) | Standing::Lapsed(why) => health.store_error = Some(why),
        _ => health.store_error = Some(claw_store::StoreError::Evicted.to_string()),
    }
    let own = (cluster.node.name().to_owned(), Status::of(core));
    let running_here: Vec<_> = own.1.accounts.keys().cloned().collect();
    for (index, (name, status)) in [own].into_iter().chain(others(cluster)).enumerate() {
        let mut accounts = Vec::new();
        for (id, Presence { down, .. }) in status.accounts {
            match (health.accounts.get_mut(&id), down) {
                (link, None) => {
                    link.into_iter().for_each(|link| *link = Link::Up);
                    accounts.push(id);
                }
                (Some(link @ Link::Down(_)), Some(why)) if !running_here.contains(&id) => {
                    *link = Link::Down(format!("on {name}: {why}"));
                }
                _ => {}
            }
        }
        let Status { version, is_stopping, .. } = status;
        health.nodes.push(NodeHealth { name, is_this: index == 0, is_stopping, version, accounts });
    }
}

/// One that has said nothing readable yet has nothing.
fn others(cluster: &Cluster) -> Vec<(String, Status)> {
    let peers = cluster.node.peers();
    peers
        .iter()
        .map(|peer| (peer.name.clone(), Status::deserialize(&peer.status).unwrap_or_default()))
        .collect()
}

impl Status {
    fn of(core: &Core) -> Self {
        let setup = core.setup();
        let running = setup.accounts.values().filter(|account| *lock(&account.state.is_running));
        let accounts = running.map(|account| {
            let down = match &*account.state.link.borrow() {
                Link::Down(why) => Some(why.clone()),
                _ => None,
            };
            (account.id.clone(), Presence { bot: account.bot(), down })
        });
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            is_stopping: core.draining.is_cancelled(),
            agents: setup.agents.keys().cloned().collect(),
            accounts: accounts.collect(),
        }
    }
}

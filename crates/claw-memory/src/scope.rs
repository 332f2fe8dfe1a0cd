//! Who shares what is remembered.

use std::{fmt, path::PathBuf, sync::Arc};

use claw_protocol::{Address, AgentId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Names one notebook and one index. An agent's shared scope is written `AGENT`, and a chat's own `AGENT:ADDRESS`.
#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(transparent)]
pub struct Scope(Arc<str>);

/// Which chats of one agent share their memories. Agents never do.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Isolation {
    /// Groups share. A private chat reads what they share, and keeps its own to itself.
    #[default]
    Private,
    /// No chat shares with another.
    Chat,
    /// All chats share.
    None,
}

impl Scope {
    /// How each [`overheard`](Self::overheard) scope begins. No agent's id begins so.
    pub const OVERHEARD_PREFIX: &str = "%overheard/";

    /// Returns the scope that `agent` shares between chats.
    pub fn shared(agent: &AgentId) -> Self {
        Self(agent.as_str().into())
    }

    /// Returns the scope that `agent` keeps for one chat, all of its threads together.
    pub fn chat(agent: &AgentId, address: &Address) -> Self {
        let mut address = address.clone();
        address.chat.thread = None;
        Self(format!("{agent}:{address}").into())
    }

    /// Returns the scope of what `agent` has only overheard in one chat. It has an index, and no notebook of its own.
    pub fn overheard(agent: &AgentId, address: &Address) -> Self {
        Self(format!("{}{}", Self::OVERHEARD_PREFIX, Self::chat(agent, address)).into())
    }

    /// Returns the scope as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns whether this is an agent's shared scope.
    pub fn is_shared(&self) -> bool {
        !self.0.contains(':')
    }

    /// Returns the folder of its notebook, relative to the agent's workspace.
    pub fn folder(&self) -> PathBuf {
        match self.0.split_once(':').and_then(|(_, address)| address.parse::<Address>().ok()) {
            Some(address) => ["memory", "chats", &address.file_name()].iter().collect(),
            None => "memory".into(),
        }
    }
}

impl From<&str> for Scope {
    fn from(scope: &str) -> Self {
        Self(scope.into())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Isolation {
    /// Returns the scope in which what is said at `address` is remembered.
    pub fn writes(self, agent: &AgentId, address: &Address) -> Scope {
        match self {
            Self::Private if !address.chat.is_private() => Scope::shared(agent),
            Self::Private | Self::Chat => Scope::chat(agent, address),
            Self::None => Scope::shared(agent),
        }
    }

    /// Returns the scopes that a turn at `address` may read, the shared one first.
    pub fn reads(self, agent: &AgentId, address: &Address) -> Vec<Scope> {
        let shared =
            (self == Self::Private && address.chat.is_private()).then(|| Scope::shared(agent));
        shared.into_iter().chain([self.writes(agent, address)]).collect()
    }
}

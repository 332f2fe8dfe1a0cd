//! Presets: what an agent may do, and the scenes that pick one.

use std::collections::BTreeMap;

use claw_protocol::Chat;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent may do in one kind of place. A tool's name may end in `*`, which stands for any rest,
/// and `platform` stands for the tools that the chat's own platform brings.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Preset {
    /// The tools that are offered. No other is run.
    pub tools: Vec<String>,
    /// Those of them that run only once an admin has approved the call.
    pub approve: Vec<String>,
    /// Text added to the system prompt.
    pub prompt: Option<String>,
}

/// Which preset applies where.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Scenes {
    /// In groups, for admins too.
    pub group: String,
    /// In private with anyone but an admin.
    pub private: String,
    /// In private with one of the account's admins.
    pub admin: String,
    /// When the agent acts by itself.
    pub world: String,
}

/// In a preset's lists, stands for the tools that the chat's own platform brings.
pub(crate) const PLATFORM: &str = "platform";

impl Preset {
    /// Returns the presets that need no config.
    pub fn built_in() -> BTreeMap<String, Self> {
        let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let preset =
            |tools, approve| Self { tools: names(tools), approve: names(approve), prompt: None };
        let world = &["message", "recall", "remember", "observe", "act", "wait", "note"];
        let member = &[
            PLATFORM,
            "ask",
            "react",
            "message",
            "recall",
            "remember",
            "read_skill",
            "web_search",
            "web_fetch",
        ];
        [
            ("member".into(), preset(member, &[])),
            ("admin".into(), preset(&["*"], &["execute"])),
            ("world".into(), preset(world, &[])),
        ]
        .into()
    }

    /// Returns whether the tool `name` is offered.
    pub fn offers(&self, name: &str) -> bool {
        lists(&self.tools, name)
    }

    /// Returns whether a call of the tool `name` needs approval.
    pub fn needs_approval(&self, name: &str) -> bool {
        lists(&self.approve, name)
    }
}

impl Scenes {
    /// Returns the name of the preset for `chat`, given whether the sender is an admin.
    pub fn preset(&self, chat: &Chat, is_admin: bool) -> &str {
        match (chat.is_private(), is_admin) {
            (true, true) => &self.admin,
            (true, false) => &self.private,
            (false, _) => &self.group,
        }
    }
}

impl Default for Scenes {
    fn default() -> Self {
        Self {
            group: "member".into(),
            private: "member".into(),
            admin: "admin".into(),
            world: "world".into(),
        }
    }
}

fn lists(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
    })
}

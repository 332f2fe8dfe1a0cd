//! Presets: what an agent may do, and the scenes that pick one.

use std::collections::BTreeMap;

use claw_protocol::{Chat, tool::Reach};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent may do in one kind of chat. A tool name that ends in `*` matches every tool with that prefix.
/// The name `platform` matches the tools that the chat's own platform provides.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Preset {
    /// The tools that are offered to the model. No other tool is run.
    pub tools: Vec<String>,
    /// The offered tools that run only after an admin has approved the call.
    pub approve: Vec<String>,
    /// How many seconds an admin has to answer a request for approval.
    #[schemars(range(min = 1, max = 604_800))]
    pub approval_ttl_s: u32,
    /// Whether commands that stay in the sandbox run without approval. Outside the `admin` scene it also hides the
    /// files that other chats have sent.
    pub confine: bool,
    /// Text added to the system prompt.
    pub prompt: Option<String>,
}

/// Which preset applies in each situation.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[doc(alias = "PresetSelection")]
#[non_exhaustive]
pub struct Scenes {
    /// The preset for groups. It applies to admins too.
    pub group: String,
    /// The preset for a private chat with anyone but an admin.
    pub private: String,
    /// The preset for a private chat with one of the account's admins.
    pub admin: String,
    /// The preset for turns in which the agent acts by itself.
    pub world: String,
}

/// The name, in a preset's lists, of the tools that the chat's own platform provides.
pub(crate) const PLATFORM: &str = "platform";

impl Preset {
    /// Returns the built-in presets: `member`, `coder`, `admin` and `world`.
    pub fn built_in() -> BTreeMap<String, Self> {
        let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let preset = |tools: &[&str], approve: &[&str]| Self {
            tools: names(tools),
            approve: names(approve),
            ..Self::default()
        };
        let world = &["message", "recall", "remember", "observe", "act", "wait", "note"];
        let member = &[
            PLATFORM,
            "ask",
            "react",
            "message",
            "recall",
            "remember",
            "read_skill",
            "read_attachment",
            "chat_history",
            "search_knowledge",
            "sticker",
            "web_search",
            "web_fetch",
            "delegate",
        ];
        let work = &[
            "read_file",
            "write_file",
            "edit_file",
            "list_directory",
            "search_files",
            "execute",
            "spawn",
            "cron",
        ];
        let coder = [member.as_slice(), work].concat();
        [
            ("member".into(), preset(member, &[])),
            ("coder".into(), preset(&coder, &["execute"]).with_confine(true)),
            ("admin".into(), preset(&["*"], &["execute"])),
            ("world".into(), preset(world, &[])),
        ]
        .into()
    }

    /// Returns whether the tool `name` is offered.
    pub fn offers(&self, name: &str) -> bool {
        matches_any(&self.tools, name)
    }

    /// Returns whether a call of the tool `name` needs approval.
    pub fn needs_approval(&self, name: &str) -> bool {
        matches_any(&self.approve, name)
    }

    /// Returns whether one call of the tool `name`, which has this `reach`, needs approval.
    pub(crate) fn needs_approval_at(&self, name: &str, reach: Reach) -> bool {
        match reach {
            Reach::Confined if self.confine => false,
            Reach::Confined | Reach::Unconfined => self.needs_approval(name),
            _ => true,
        }
    }

    claw_protocol::setters! {
        set with_approval_ttl_s(approval_ttl_s: u32);
        set with_confine(confine: bool);
        list with_tools(tools: String);
        list with_approve(approve: String);
        some_into with_prompt(prompt: String);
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

    claw_protocol::setters! {
        into with_group(group: String);
        into with_private(private: String);
        into with_admin(admin: String);
        into with_world(world: String);
    }
}

impl Default for Preset {
    fn default() -> Self {
        Self {
            tools: Vec::new(),
            approve: Vec::new(),
            approval_ttl_s: 300,
            confine: false,
            prompt: None,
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

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern == name,
    })
}

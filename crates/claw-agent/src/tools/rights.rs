//! What one turn may do.

use std::{borrow::Cow, sync::Arc};

use claw_protocol::tool::{Instructions, Tool};
use claw_store::Grant;

use super::BUILT_IN_TOOLS;
use crate::{
    config::{PLATFORM, Preset},
    context::TurnContext,
    failure::Failure,
    outbound::FileAccess,
    pairing,
};

/// The most turns that may follow one another with no person having a say.
const MAX_DEPTH: u32 = 8;
/// The tools that start such a turn.
const CHAINING_TOOLS: [&str; 2] = ["ask", "spawn"];

pub(crate) struct Rights<'a> {
    pub(crate) preset: Cow<'a, Preset>,
    /// The built-in tools that it may use.
    built_in: Vec<&'static str>,
    /// The other tools that it may use. No two have the same name.
    pub(super) external: Vec<Arc<dyn Tool>>,
    /// What each toolbox that has a tool among those says about using them.
    pub(crate) instructions: Vec<Instructions>,
    /// How many jobs its sender may have, if it has `cron` only through `reminders_per_member`.
    pub(super) reminder_limit: Option<usize>,
    /// How many turns have led to this one since a person last had a say.
    depth: u32,
}

impl<'a> Rights<'a> {
    /// Returns the sender's rights as they are now. A followup has no more than the turn that it comes of had.
    ///
    /// `own_tools` are tools that only this turn has.
    pub(crate) async fn of(
        turn: TurnContext<'a>,
        own_tools: Vec<Arc<dyn Tool>>,
    ) -> Result<Self, Failure> {
        let TurnContext { setup, account, job, kind, .. } = turn;
        let scenes = &turn.agent.config.settings.scenes;
        let name = (kind.preset)(scenes, &turn.address().chat, turn.is_from_admin());
        let no_preset = || Failure::new("config_error", format!("there is no preset `{name}`"));
        let preset = setup.presets.get(name).ok_or_else(no_preset)?;
        let platform_tools = account.adapter.tools();
        let preset = with_platform_tools(preset, &platform_tools);
        let grant = job.followup.as_ref().map(|followup| &followup.grant);
        let depth = grant.map_or(0, |grant| grant.depth);

        // Someone who has been shut out since they started this has no tools left.
        let is_let_in =
            grant.is_none() || pairing::lets_in(turn.journal, &account.policy, &job.event).await?;
        let reminders = account.policy.reminders_per_member as usize;
        // A program's own tool of that name would not keep to the limit.
        let is_built_in = !has_tool(&setup.tools, "cron");
        let reminder_limit =
            (reminders > 0 && is_built_in && !preset.offers("cron")).then_some(reminders);
        let may_chain = depth < MAX_DEPTH;
        let is_allowed = |name: &str| {
            is_let_in
                && (preset.offers(name) || (name == "cron" && reminder_limit.is_some()))
                && grant.is_none_or(|grant| grant.allows(name))
                && !kind.denied_tools.contains(&name)
                && (may_chain || !CHAINING_TOOLS.contains(&name))
                && ((may_chain && kind.may_ask_approval) || !preset.needs_approval(name))
        };

        let mut external = Vec::new();
        let given = setup.tools.iter().cloned().chain(own_tools).chain(platform_tools);
        add_new(&mut external, given, is_allowed);
        let mut instructions = Vec::new();
        for toolbox in setup.toolboxes.iter().filter(|_| is_let_in) {
            if add_new(&mut external, toolbox.tools().await, is_allowed) {
                instructions.extend(toolbox.instructions());
            }
        }
        // The program's own tool wins, so a new built-in one can never take the place of a tool that worked before.
        let mut built_in = BUILT_IN_TOOLS.to_vec();
        built_in.retain(|name| is_allowed(name) && !has_tool(&external, name));
        Ok(Self { preset, built_in, external, instructions, reminder_limit, depth })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.has_built_in(name) || has_tool(&self.external, name)
    }

    pub(crate) fn has_built_in(&self, name: &str) -> bool {
        self.built_in.contains(&name)
    }

    /// Returns which files the turn may send. Sending a file is a way of reading it.
    pub(crate) fn file_access(&self) -> FileAccess {
        match self.has("read_file") && !self.preset.needs_approval("read_file") {
            true => FileAccess::All,
            false => FileAccess::ThisChat,
        }
    }

    /// Returns what a turn that comes of this one may do.
    pub(crate) fn grant(&self) -> Grant {
        let built_in = self.built_in.iter().map(|name| (*name).to_owned());
        let external = self.external.iter().map(|tool| tool.spec().name.clone());
        Grant { tools: built_in.chain(external).collect(), depth: self.depth + 1 }
    }
}

/// Adds to `tools` each allowed tool of `offered`, and returns whether there was any.
///
/// Providers refuse a request in which two tools share a name, so the first one keeps it.
fn add_new(
    tools: &mut Vec<Arc<dyn Tool>>,
    offered: impl IntoIterator<Item = Arc<dyn Tool>>,
    is_allowed: impl Fn(&str) -> bool,
) -> bool {
    let before = tools.len();
    for tool in offered {
        let name = &tool.spec().name;
        if is_allowed(name) && !has_tool(tools, name) {
            tools.push(tool);
        }
    }
    tools.len() > before
}

fn has_tool(tools: &[Arc<dyn Tool>], name: &str) -> bool {
    tools.iter().any(|tool| tool.spec().name == name)
}

/// Returns `preset` with the names that `platform` stands for in this chat.
fn with_platform_tools<'a>(preset: &'a Preset, tools: &[Arc<dyn Tool>]) -> Cow<'a, Preset> {
    let mut expanded = Cow::Borrowed(preset);
    for name in tools.iter().map(|tool| &tool.spec().name) {
        if preset.offers(PLATFORM) {
            expanded.to_mut().tools.push(name.clone());
        }
        if preset.needs_approval(PLATFORM) {
            expanded.to_mut().approve.push(name.clone());
        }
    }
    expanded
}

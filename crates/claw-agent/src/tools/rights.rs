//! What one turn may do.

use std::{borrow::Cow, sync::Arc, time::Duration};

use claw_protocol::tool::{Instructions, Reach, Tool};
use claw_store::{Grant, Task};

use super::BUILT_IN_TOOLS;
use crate::{
    config::{PLATFORM, Preset},
    context::TurnContext,
    failure::Failure,
    outbound::FileAccess,
    pairing, task,
};

/// The most turns that may follow one another with no person having a say.
const MAX_DEPTH: u32 = 8;
/// The tools that start such a turn.
const CHAINING_TOOLS: [&str; 3] = ["ask", "spawn", "delegate"];
/// The tools that show something in the chat which cannot wait for a review.
const UNREVIEWABLE_TOOLS: [&str; 2] = ["ask", "react"];

pub(crate) struct Rights<'a> {
    /// The preset of its scene.
    pub(crate) preset: Cow<'a, Preset>,
    /// The preset that limits its whole task, if a webhook began that.
    cap: Option<Cow<'a, Preset>>,
    pub(crate) task: Task,
    /// Whether it may ask an admin to approve a call.
    pub(crate) may_ask_approval: bool,
    /// Whether the files that other chats have sent are hidden from it.
    pub(crate) hides_other_chats: bool,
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
        let platform_tools = account.adapter.tools();
        let find_preset = |name: &str| match setup.presets.get(name) {
            Some(preset) => Ok(with_platform_tools(preset, &platform_tools)),
            None => Err(Failure::new("config_error", format!("there is no preset `{name}`"))),
        };
        let task = task::of(job);
        let preset = find_preset(name)?;
        let cap = task.cap.as_deref().map(find_preset).transpose()?;
        let presets = || [&preset].into_iter().chain(&cap);
        let grant = job.followup.as_ref().map(|followup| &followup.grant);
        let depth = grant.map_or(0, |grant| grant.depth);

        // Someone who has been shut out since they started this has no tools left. A webhook is on no list.
        let is_let_in = grant.is_none()
            || cap.is_some()
            || pairing::lets_in(turn.journal, &account.policy, &job.event).await?;
        let reminders = account.policy.reminders_per_member as usize;
        // A program's own tool of that name would not keep to the limit.
        let is_built_in = !has_tool(&setup.tools, "cron");
        let reminder_limit =
            (reminders > 0 && is_built_in && !preset.offers("cron")).then_some(reminders);
        let may_chain = depth < MAX_DEPTH;
        let may_ask_approval = may_chain && kind.may_ask_approval;
        let is_allowed = |name: &str| {
            is_let_in
                && (preset.offers(name) || (name == "cron" && reminder_limit.is_some()))
                // A scheduled job would be a task of its own, and so get past the cap.
                && cap.as_ref().is_none_or(|cap| cap.offers(name) && name != "cron")
                && grant.is_none_or(|grant| grant.allows(name))
                && !kind.denied_tools.contains(&name)
                && !(turn.is_reviewed() && UNREVIEWABLE_TOOLS.contains(&name))
                && (may_chain || !CHAINING_TOOLS.contains(&name))
                && (may_ask_approval || !presets().any(|preset| preset.needs_approval(name)))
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
        let hides_other_chats = presets().any(|preset| preset.confine) && !turn.is_admin_scene();
        Ok(Self {
            preset,
            cap,
            task,
            may_ask_approval,
            hides_other_chats,
            built_in,
            external,
            instructions,
            reminder_limit,
            depth,
        })
    }

    /// Returns whether a call of the tool `name` that has this `reach` needs an admin's approval.
    pub(crate) fn needs_approval(&self, name: &str, reach: Reach) -> bool {
        self.presets().any(|preset| preset.needs_approval_at(name, reach))
    }

    /// Returns how long an admin has to answer.
    pub(crate) fn approval_ttl(&self) -> Duration {
        Duration::from_secs(self.preset.approval_ttl_s.into())
    }

    fn presets(&self) -> impl Iterator<Item = &Preset> {
        [&*self.preset].into_iter().chain(self.cap.as_deref())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.has_built_in(name) || has_tool(&self.external, name)
    }

    pub(crate) fn has_built_in(&self, name: &str) -> bool {
        self.built_in.contains(&name)
    }

    /// Returns which files the turn may send. Sending a file is a way of reading it.
    pub(crate) fn file_access(&self) -> FileAccess {
        match self.has("read_file") && !self.needs_approval("read_file", Reach::Unconfined) {
            true if self.hides_other_chats => FileAccess::NotOtherChats,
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

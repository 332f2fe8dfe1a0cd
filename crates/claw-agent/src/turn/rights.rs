//! What one turn may do. Tools are offered from this list, and run from no other.

use std::{borrow::Cow, sync::Arc};

use claw_protocol::tool::{Instructions, Tool};

use claw_store::{Cause, Grant, Job};

use crate::{
    Errand, Preset, account::Account, agent::Agent, core::Core, failure::Failure, pairing,
    preset::PLATFORM, setup::Setup, tools::Handler,
};

/// The most turns that follow one another with no person having a say.
const MAX_DEPTH: u32 = 8;
/// The tools that start such a turn, those that an errand lacks, and those that a subagent lacks.
const CHAINING: [&str; 2] = ["ask", "spawn"];
const NEED_A_CHAT: [&str; 4] = ["ask", "react", "cron", "spawn"];
const NOT_FOR_SUBAGENTS: [&str; 5] = ["message", "ask", "react", "cron", "spawn"];

pub(crate) struct Rights<'a> {
    pub(crate) preset: Cow<'a, Preset>,
    pub(crate) tools: Vec<Arc<dyn Handler>>,
    /// What each toolbox that has a tool among `tools` says about using them.
    pub(super) instructions: Vec<Instructions>,
    depth: u32,
}

impl<'a> Rights<'a> {
    /// Returns the sender's rights as they are now. A followup has no more than the turn that it comes of had.
    pub(super) async fn of(
        core: &Core,
        setup: &'a Setup,
        account: &Account,
        agent: &Agent,
        job: &Job,
        errand: Option<&dyn Errand>,
    ) -> Result<Self, Failure> {
        let (event, grant) = (&job.event, job.followup.as_ref().map(|followup| &followup.grant));
        let (scenes, is_admin) =
            (&agent.config.settings.scenes, account.policy.admins.contains(&event.sender.id));
        let name = if errand.is_some() {
            &scenes.world
        } else {
            scenes.preset(&event.address.chat, is_admin)
        };
        let preset = setup
            .presets
            .get(name)
            .ok_or_else(|| Failure::new("config_error", format!("there is no preset `{name}`")))?;
        let depth = grant.map_or(0, |grant| grant.depth);
        if grant.is_some() && !pairing::lets_in(core, &account.policy, event).await? {
            let preset = Cow::Borrowed(preset);
            return Ok(Self { preset, tools: Vec::new(), instructions: Vec::new(), depth });
        }
        let mut tools = setup.tools.clone();
        tools.extend(errand.into_iter().flat_map(Errand::tools).map(|tool| Arc::new(tool) as _));
        let platform = account.adapter.tools();
        let preset = with_platform_tools(preset, &platform);
        tools.extend(platform.into_iter().map(|tool| Arc::new(tool) as _));
        let is_allowed = |name: &str| {
            preset.offers(name)
                && grant.is_none_or(|grant| grant.allows(name))
                && !(job.cause() == Some(&Cause::Task) && NOT_FOR_SUBAGENTS.contains(&name))
                && !(job.cause() == Some(&Cause::Reminder) && name == "cron")
                && !(errand.is_some()
                    && (NEED_A_CHAT.contains(&name) || preset.needs_approval(name)))
                && !(depth >= MAX_DEPTH
                    && (CHAINING.contains(&name) || preset.needs_approval(name)))
        };
        tools.retain(|tool| is_allowed(&tool.spec().name));
        let mut instructions = Vec::new();
        for toolbox in &setup.toolboxes {
            let mut offered = toolbox.tools().await;
            // Providers refuse a request in which two tools share a name, so the first one keeps it.
            offered.retain(|tool| {
                let name = &tool.spec().name;
                is_allowed(name) && tools.iter().all(|other| other.spec().name != *name)
            });
            if !offered.is_empty() {
                instructions.extend(toolbox.instructions());
            }
            tools.extend(offered.into_iter().map(|tool| Arc::new(tool) as _));
        }
        Ok(Self { preset, tools, instructions, depth })
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&dyn Handler> {
        self.tools.iter().map(|tool| &**tool).find(|tool| tool.spec().name == name)
    }

    /// Returns what a turn that comes of this one may do.
    pub(crate) fn grant(&self) -> Grant {
        Grant {
            tools: self.tools.iter().map(|tool| tool.spec().name.clone()).collect(),
            depth: self.depth + 1,
        }
    }
}

/// Spells out what `platform` stands for in this chat.
fn with_platform_tools<'a>(preset: &'a Preset, tools: &[Arc<dyn Tool>]) -> Cow<'a, Preset> {
    let mut spelt = Cow::Borrowed(preset);
    for name in tools.iter().map(|tool| &tool.spec().name) {
        let Preset { tools, approve, .. } = spelt.to_mut();
        tools.extend(preset.offers(PLATFORM).then(|| name.clone()));
        approve.extend(preset.needs_approval(PLATFORM).then(|| name.clone()));
    }
    spelt
}

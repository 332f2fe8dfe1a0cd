//! The `webhooks` section.

use std::collections::BTreeMap;

use claw_agent::{AgentConfig, Webhook};
use claw_protocol::{Address, AgentId, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    agents::Context,
    ids::{self, Names},
    report::{KeyPath, Report},
    scalar::did_you_mean,
    section::check_name,
    world::check_account,
};

/// The most bytes in a webhook's prompt.
const MAX_PROMPT_BYTES: usize = 4000;

/// A route by which another program starts a turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WebhookSettings {
    /// What the caller sends as a bearer token, or signs the body with as GitHub does. It opens nothing else.
    token: Secret,
    /// The chat in which the turn runs, such as `feishu:default:group:oc_123`.
    #[schemars(with = "String")]
    to: Address,
    /// What the agent is told to do with the body.
    prompt: String,
    /// The agent. By default it is the one that routing picks.
    agent: Option<AgentId>,
    /// The preset that limits every turn which follows from a call, a colleague's too.
    #[serde(default = "member")]
    preset: String,
}

/// A webhook, and the token that opens it.
#[derive(Clone)]
pub(crate) struct GuardedWebhook {
    pub(crate) webhook: Webhook,
    pub(crate) token: Secret,
}

/// Checks the section, and returns its webhooks by name. `gateway_token` is that of the API, if the config has one.
pub(super) fn resolve(
    section: &Value,
    agents: &[AgentConfig],
    gateway_token: Option<&Secret>,
    context: &Context<'_>,
    report: &mut Report,
) -> BTreeMap<String, GuardedWebhook> {
    let mut webhooks = BTreeMap::<String, _>::new();
    for (name, given) in section.as_object().into_iter().flatten() {
        let at = KeyPath::new("webhooks").key(name);
        if let Err(message) = check_name(name, webhooks.keys().map(String::as_str)) {
            report.add(&at, message);
        }
        let Some(settings) = report.typed::<WebhookSettings>(&[&at], given) else { continue };
        if settings.token.expose().trim().is_empty() {
            report.add(&at.key("token"), "must not be empty");
        } else if Some(&settings.token) == gateway_token {
            report.add(
                &at.key("token"),
                "is also gateway.token, which opens the whole API; give it one of its own",
            );
        }
        if settings.prompt.trim().is_empty() || settings.prompt.len() > MAX_PROMPT_BYTES {
            report.add(
                &at.key("prompt"),
                format_args!("must have from 1 to {MAX_PROMPT_BYTES} bytes"),
            );
        }
        check_references(&settings, &at, agents, context, report);

        let WebhookSettings { token, to, prompt, agent, preset } = settings;
        let mut webhook = Webhook::new(name, to, prompt).with_preset(preset);
        webhook.agent = agent;
        webhooks.insert(name.clone(), GuardedWebhook { webhook, token });
    }
    webhooks
}

fn check_references(
    WebhookSettings { to, agent, preset, .. }: &WebhookSettings,
    at: &KeyPath,
    agents: &[AgentConfig],
    context: &Context<'_>,
    report: &mut Report,
) {
    if let Err(message) = check_account(to, context.accounts) {
        report.add(&at.key("to"), message);
    }
    let own: Vec<_> =
        context.accounts.iter().filter(|account| *account.id() == to.account).cloned().collect();
    ids::warn_unless_it_can_match(&at.key("to"), Names::Chats, &to.to_string(), &own, report);
    if let Some(id) = agent.as_ref().filter(|id| agents.iter().all(|known| known.id != **id)) {
        let hint = did_you_mean(id.as_str(), agents.iter().map(|known| known.id.as_str()));
        report.add(&at.key("agent"), format_args!("there is no agent `{id}`{hint}"));
    }
    if !context.presets.contains_key(preset) {
        let hint = did_you_mean(preset, context.presets.keys().map(String::as_str));
        report.add(&at.key("preset"), format_args!("there is no preset `{preset}`{hint}"));
    }
}

fn member() -> String {
    "member".into()
}

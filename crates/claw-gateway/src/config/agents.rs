//! The `agents` section.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use claw_agent::{AgentConfig, AgentSettings, Preset, Rule, Tier};
use claw_llm::{Catalog as _, Providers};
use claw_protocol::{AccountId, AgentId};
use claw_world::WorldSettings;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    DefaultModel, Env,
    env::normalize,
    ids::{self, AccountForms},
    memory::{Memories, MemoryKeys},
    report::{KeyPath, Report},
    scalar::did_you_mean,
    section::{check_name, merge, take},
    world::{self, WorldKeys},
};

/// The only agent of a config without a list.
pub(super) const MAIN: &str = "main";

/// The keys that only an entry of the list has.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Identity {
    /// What sessions, rules and logs call the agent.
    id: AgentId,
    /// What it calls itself.
    name: Option<String>,
    /// What it is good at, for the agents that can give it a task.
    description: Option<String>,
    /// The agents to which it can give a task with `delegate`.
    #[serde(default)]
    delegates: Vec<AgentId>,
    /// Whether it takes what no rule does. By default the first agent does.
    #[serde(default)]
    default: bool,
}

/// The inherited keys that the agent itself does not read.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct WorkspaceKeys {
    /// The agent's own folder. By default `<data_dir>/workspaces/<id>`.
    #[schemars(extend("format" = "path"))]
    workspace: Option<PathBuf>,
}

/// The other parts of the config, which the section refers to.
pub(super) struct Context<'a> {
    pub(super) data_dir: &'a Path,
    /// Where relative paths start.
    pub(super) folder: &'a Path,
    pub(super) env: Env<'a>,
    /// This is `None` if the providers have mistakes of their own.
    pub(super) providers: Option<&'a Providers>,
    pub(super) default_model: Option<&'a DefaultModel>,
    pub(super) accounts: &'a [Arc<AccountForms>],
    pub(super) presets: &'a BTreeMap<String, Preset>,
}

/// The section once it is checked.
pub(super) struct Section {
    pub(super) agents: Vec<AgentConfig>,
    pub(super) worlds: BTreeMap<AgentId, WorldSettings>,
    pub(super) memories: Memories,
    pub(super) rules: Vec<Rule>,
    pub(super) default_agent: AgentId,
    /// The context's default model, if any agent uses it.
    pub(super) default_model: Option<DefaultModel>,
}

/// Reads the section, and rewrites it so that each agent has all its keys.
pub(super) fn resolve(section: &mut Value, context: &Context<'_>, report: &mut Report) -> Section {
    let defaults_at = KeyPath::new("agents.defaults");
    let defaults = section.as_object_mut().and_then(|keys| keys.remove("defaults"));
    let mut list = section["list"].as_array().cloned().unwrap_or_default();
    if list.is_empty() {
        list.push(json!({ "id": MAIN }));
    }
    let has_several_agents = list.len() > 1;

    let mut agents = Vec::<AgentConfig>::new();
    let mut worlds = BTreeMap::new();
    let mut memories = Memories::default();
    let mut places = Vec::new();
    let mut marked = Vec::new();
    let mut default_model = None;
    for (index, entry) in list.iter_mut().enumerate() {
        let at = KeyPath::new("agents.list").index(index);
        let layers = [&at, &defaults_at];
        let inherits_workspace = entry.get("workspace").is_none();
        let mut values = json!({ "memory": {}, "world": {} });
        defaults.iter().for_each(|defaults| merge(&mut values, defaults));
        merge(&mut values, entry);
        if let Some(model) = context.default_model.filter(|_| values["model"].is_null()) {
            values["model"] = model.name.as_str().into();
            default_model = Some(model.clone());
        }
        if let Some(providers) = context.providers {
            super::providers::add_default_window(&mut values, providers);
        }
        entry.clone_from(&values);

        let identity = report.typed(&layers, &take::<Identity>(&mut values));
        let workspace_keys: WorkspaceKeys =
            report.typed(&layers, &take::<WorkspaceKeys>(&mut values)).unwrap_or_default();
        let memory = take::<MemoryKeys>(&mut values["memory"]);
        let world = take::<WorldKeys>(&mut values);
        let world = world::resolve(&world["world"], &layers, context.accounts, report);
        let settings: AgentSettings = report.typed(&layers, &values).unwrap_or_default();
        check_settings(&settings, &layers, context, report);
        let Some(Identity { id, name, description, delegates, default }) = identity else {
            continue;
        };
        worlds.insert(id.clone(), world);
        memories.add(&id, &settings.memory, &memory, &layers, context, report);

        let workspace = match workspace_keys.workspace {
            Some(path) if inherits_workspace => inherited_workspace(&path, &id, has_several_agents),
            Some(path) => path,
            None => default_workspace(context.data_dir, &id),
        };
        let same_workspace =
            agents.iter().find(|other| normalize(&other.workspace) == normalize(&workspace));
        if let Err(message) = check_name(id.as_str(), agents.iter().map(|other| other.id.as_str()))
        {
            report.add(&at.key("id"), message);
        } else if let Some(other) = same_workspace {
            let message =
                format!("is also the workspace of `{}`; agents never share one", other.id);
            report.add(&at.key("workspace"), message);
        }
        if default {
            marked.push((id.clone(), at.key("default")));
        }
        entry["workspace"] = workspace.to_string_lossy().into();
        let mut agent = AgentConfig::new(id, workspace, settings);
        agent.name = name;
        agent.description = description;
        agent.delegates = delegates;
        agents.push(agent);
        places.push(at.clone());
    }
    for (agent, at) in agents.iter().zip(&places) {
        check_delegates(agent, &agents, &at.key("delegates"), report);
    }

    let mut rules = Vec::new();
    for (index, rule) in section["bindings"].as_array().into_iter().flatten().enumerate() {
        let at = KeyPath::new("agents.bindings").index(index);
        let Some(mut rule) = report.typed::<Rule>(&[&at], rule) else { continue };
        split_account(&mut rule);
        ids::check_rule(&rule, &at, context.accounts, report);
        check_rule(&rule, &at, &agents, context.accounts, report);
        if rule.default {
            marked.push((rule.agent_id.clone(), at.key("default")));
        }
        rules.push(rule);
    }

    let default = default_agent(&marked, &agents, report);
    for entry in &mut list {
        entry["default"] = (entry["id"] == default.as_str()).into();
    }
    section["list"] = list.into();
    Section { agents, worlds, memories, rules, default_agent: default, default_model }
}

pub(crate) fn default_workspace(data_dir: &Path, agent: &AgentId) -> PathBuf {
    data_dir.join("workspaces").join(agent.as_str())
}

/// Returns the workspace of an agent that inherits `path`. Agents never share one, so several each add their id.
pub(super) fn inherited_workspace(
    path: &Path,
    agent: &AgentId,
    has_several_agents: bool,
) -> PathBuf {
    if has_several_agents {
        format!("{}-{agent}", normalize(path).display()).into()
    } else {
        path.to_owned()
    }
}

fn check_settings(
    settings: &AgentSettings,
    layers: &[&KeyPath],
    context: &Context<'_>,
    report: &mut Report,
) {
    let zone = &settings.timezone;
    if jiff::tz::db().get(zone).is_err() {
        let message = format!("`{zone}` is not a known IANA time zone, such as Europe/Berlin");
        report.add(&report.origin(layers, Some("timezone")), message);
    }
    for (scene, preset) in json!(settings.scenes).as_object().into_iter().flatten() {
        if let Some(name) = preset.as_str().filter(|&name| !context.presets.contains_key(name)) {
            let hint = did_you_mean(name, context.presets.keys().map(String::as_str));
            let at = report.origin(layers, Some(&format!("scenes.{scene}")));
            report.add(&at, format_args!("there is no preset `{name}`{hint}"));
        }
    }
    for (index, folder) in settings.knowledge.iter().enumerate() {
        if !folder.is_dir() {
            let at = report.origin(layers, Some("knowledge")).index(index);
            report.add(&at, format_args!("{} is not a folder", folder.display()));
        }
    }
    let Some(providers) = context.providers else { return };
    let media = &settings.media;
    let for_speech = [
        ("media.transcribe_model", &media.transcribe_model),
        ("media.speech_model", &media.speech_model),
    ];
    for (key, model) in for_speech {
        if let Some(Err(error)) = model.as_ref().map(|model| providers.audio_model(model)) {
            report.add(&report.origin(layers, Some(key)), error.message);
        }
    }
    let fallbacks = report.origin(layers, Some("fallback_models"));
    let single = [
        ("model", &settings.model),
        ("memory.model", &settings.memory.model),
        ("media.vision_model", &media.vision_model),
    ];
    let first = single
        .into_iter()
        .filter_map(|(key, model)| Some((report.origin(layers, Some(key)), model.as_ref()?)));
    let rest = settings
        .fallback_models
        .iter()
        .enumerate()
        .map(|(index, model)| (fallbacks.index(index), model));
    for (at, name) in first.chain(rest).collect::<Vec<_>>() {
        match providers.model(name) {
            Ok(model)
                if settings.budget.cost_per_day.is_some() && model.facts().price.is_none() =>
            {
                report.warn(&at, format_args!("`{name}` has no price under `models`, so budget.cost_per_day does not count its calls"));
            }
            Ok(_) => {}
            Err(error) => report.add(&at, error.message),
        }
    }
}

fn check_delegates(agent: &AgentConfig, all: &[AgentConfig], at: &KeyPath, report: &mut Report) {
    for (index, id) in agent.delegates.iter().enumerate() {
        if *id == agent.id {
            report
                .add(&at.index(index), "an agent cannot give a task to itself; `spawn` does that");
        } else if all.iter().all(|other| other.id != *id) {
            let hint = did_you_mean(id.as_str(), all.iter().map(|other| other.id.as_str()));
            report.add(&at.index(index), format_args!("there is no agent `{id}`{hint}"));
        }
    }
}

/// Splits `account_id: CHANNEL:NAME`, which is how the console shows an account, into a channel and an account name.
fn split_account(rule: &mut Rule) {
    if let Some(Ok(account)) = rule.account_id.as_deref().map(str::parse::<AccountId>)
        && rule.channel.as_ref().is_none_or(|channel| channel == account.channel())
    {
        rule.channel = Some(account.channel().to_owned());
        rule.account_id = Some(account.name().to_owned());
    }
}

fn check_rule(
    rule: &Rule,
    at: &KeyPath,
    agents: &[AgentConfig],
    accounts: &[Arc<AccountForms>],
    report: &mut Report,
) {
    let accounts = accounts.iter().map(|account| account.id());
    if rule.tier() == Tier::Default && !rule.default {
        report.add(at, "has no condition; give it one, or `default: true`");
    }
    let mut exists = |key, what, name: &str, known: Vec<&str>| {
        let found = known.contains(&name);
        if !found {
            let hint = did_you_mean(name, known);
            report.add(&at.key(key), format_args!("there is no {what} `{name}`{hint}"));
        }
        found
    };
    let ids = agents.iter().map(|agent| agent.id.as_str());
    exists("agent_id", "agent", rule.agent_id.as_str(), ids.collect());
    let channel = rule.channel.as_deref();
    let channels = accounts.clone().map(AccountId::channel).collect();
    if channel.is_none_or(|channel| exists("channel", "configured channel", channel, channels))
        && let Some(name) = &rule.account_id
    {
        let accounts = accounts.filter(|id| channel.is_none_or(|name| name == id.channel()));
        exists("account_id", "account", name, accounts.map(AccountId::name).collect());
    }
}

/// Returns the agent that is marked as the default, or else the first. It is a mistake to mark two different ones.
fn default_agent(
    marked: &[(AgentId, KeyPath)],
    all: &[AgentConfig],
    report: &mut Report,
) -> AgentId {
    let Some((default, first)) = marked.first() else {
        return all.first().map_or_else(|| MAIN.into(), |agent| agent.id.clone());
    };
    for (id, at) in marked.iter().filter(|(id, _)| id != default) {
        report
            .add(at, format_args!("makes `{id}` the default agent, but {first} names `{default}`"));
    }
    default.clone()
}

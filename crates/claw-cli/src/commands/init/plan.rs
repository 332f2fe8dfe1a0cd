//! Gathers the answers from flags and questions, and writes them as a config.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use claw_agent::Language;
use claw_gateway::{
    config::{RECOMMENDED_OUTAGE_WAIT_S, RECOMMENDED_POLICY, Secrets, process_env},
    personas::PERSONAS,
};
use claw_protocol::AccountId;
use jiff::tz::TimeZone;
use serde_json::json;

use super::{
    Args,
    ask::Asker,
    catalog::{self, NO_PLATFORM, Platform, Provider, STARTER},
    kind::Kind,
};
use crate::{Context, commands::login, output};

pub(super) struct Plan {
    language: Language,
    provider: Provider,
    model: String,
    base_url: Option<String>,
    pub(super) platform: Platform,
    pub(super) admins: Vec<String>,
    pub(super) kind: Kind,
    name: Option<String>,
    persona: &'static str,
    /// The variables that the secrets file lacks.
    pub(super) secrets: BTreeMap<&'static str, String>,
}

impl Plan {
    pub(super) async fn gather(
        args: Args,
        context: &Context,
        asker: &Asker<'_>,
        stored: &Secrets,
    ) -> Result<Self> {
        let is_filled = |value: &String| !value.trim().is_empty();
        let is_set = |name: &&str| stored.after(&process_env, name).filter(is_filled).is_some();
        let mut secrets = BTreeMap::new();
        let mut missing = Vec::new();
        let mut require_variable =
            |name: &'static str, what: &str, is_secret: bool| -> Result<()> {
                if stored.after(&|_| None, name).is_none() {
                    let value = match process_env(name).filter(is_filled) {
                        Some(value) => value.trim().to_owned(),
                        None if !is_secret => asker.text(&format!("{name}: {what}"), "")?,
                        None => asker.secret(&format!("{name}: {what}"))?,
                    };
                    missing.extend(value.is_empty().then_some(name));
                    secrets.insert(name, value);
                }
                Ok(())
            };

        let language = asker.language(args.language.as_deref())?;

        let given = args.kind.as_ref().map(|kind| kind.describe().0);
        let kind = asker.choose("What to set up", &Kind::ALL, Kind::describe, (given, ""))?;
        let name = args.name.map_or_else(|| asker.text("The agent's name", ""), Ok)?;
        let name = Some(name.trim().to_owned()).filter(is_filled);

        let providers: Vec<_> = catalog::providers().collect();
        let with_key = providers.iter().find(|provider| provider.key_variables.iter().any(is_set));
        let choice = (
            args.provider.as_deref(),
            with_key.or(providers.last()).map_or("", |provider| provider.name),
        );
        let provider = asker.choose(
            "Provider",
            &providers,
            |provider| (provider.name, provider.hint),
            choice,
        )?;
        let model = if provider.name == STARTER {
            ensure!(
                args.model.is_none() && args.base_url.is_none(),
                "--model and --base-url need a --provider other than starter"
            );
            ensure!(
                kind == Kind::Assistant,
                "a companion and a team need tools, which the starter model cannot use; choose another --provider"
            );
            claw_gateway::starter::NAME.to_owned()
        } else {
            let model = args.model.map_or_else(|| asker.text("Model", provider.model), Ok)?;
            // The user may have typed the provider too. But OpenRouter's own models begin with its name.
            let prefix = format!("{}/", provider.name);
            let bare = model.strip_prefix(&prefix).filter(|_| provider.name != "openrouter");
            format!("{prefix}{}", bare.unwrap_or(&model))
        };
        let mut base_url = args.base_url;
        let variables = provider.key_variables;
        match variables.iter().copied().find(is_set).or(variables.first().copied()) {
            Some(variable) => require_variable(variable, "the API key", true)?,
            None if provider.name == STARTER || base_url.is_some() => {}
            None => {
                base_url = Some(asker.text("Its URL, if it is not on its usual port here", "")?)
                    .filter(is_filled)
            }
        }

        let choice = (args.platform.as_deref(), NO_PLATFORM);
        let platform = asker.choose(
            "Platform",
            &catalog::platforms(&context.platforms),
            |platform| (platform.name, platform.setup.title),
            choice,
        )?;
        let questions = &platform.setup.questions;
        let needs_login = platform.setup.has_login
            && questions.iter().any(|it| it.is_secret && !is_set(&it.variable));
        // These lead to the keys, so they come before the questions. A login shows them itself.
        for step in platform.setup.steps.iter().filter(|_| !platform.setup.has_login) {
            output::print(context.translate(step))?;
        }
        for question in questions.iter().filter(|_| !needs_login) {
            require_variable(question.variable, question.description, question.is_secret)?;
        }
        let mut admins = args.admins.join(",");
        let own = context.platforms.iter().find(|own| own.name() == platform.name);
        if let Some(own) = own.filter(|_| needs_login && missing.is_empty()) {
            let settings =
                login::known_settings(&**own, AccountId::new(own.name(), "default"), stored);
            let credentials = login::scan(&**own, &settings, context).await?;
            for (key, answer) in &credentials.answers {
                let unset = questions
                    .iter()
                    .filter(|it| it.key == *key && stored.after(&|_| None, it.variable).is_none());
                secrets.extend(unset.map(|it| (it.variable, answer.expose().to_owned())));
            }
            if let Some(owner) = credentials.owner.filter(|_| admins.is_empty()) {
                admins = owner.to_string();
            }
        }
        if platform.name == NO_PLATFORM {
            ensure!(admins.is_empty(), "--admin needs a --platform");
        } else if admins.is_empty() {
            admins = asker.text("The user ids of its admins, if you know them", "")?;
        }
        let admins =
            admins.split([',', '，', '、', ' ']).map(str::to_owned).filter(is_filled).collect();

        let choice = (args.persona.as_deref(), kind.persona());
        let persona =
            asker.choose("Persona", PERSONAS, |persona| (persona.name, persona.hint), choice)?;
        let persona = persona.text(language);

        ensure!(
            missing.is_empty(),
            "set {} in the environment, or run this on a terminal to be asked",
            missing.join(" and ")
        );
        Ok(Self {
            language,
            provider,
            model,
            base_url,
            platform,
            admins,
            kind,
            name,
            persona,
            secrets,
        })
    }

    /// Returns the files of the agent's `persona/` folder, each with its name.
    pub(super) fn persona_files(&self) -> Vec<(&'static str, &'static str)> {
        let world = self.kind.world(self.language).map(|text| ("world.md", text));
        [("base.md", self.persona)].into_iter().chain(world).collect()
    }

    pub(super) fn yaml(&self, context: &Context) -> String {
        let mut lines = vec![
            "# The console has a form for every key. Keys and tokens are in secrets.env, beside this file."
                .to_owned(),
            format!("gateway:\n  language: {}", json!(self.language).as_str().unwrap_or_default()),
            "  # While no model answers, messages wait this long.".to_owned(),
            format!("  outage_wait_s: {RECOMMENDED_OUTAGE_WAIT_S}"),
        ];
        if let Some(url) = &self.base_url {
            lines.push(format!(
                "providers:\n  {}:\n    base_url: {}",
                self.provider.name,
                quoted(url)
            ));
            if self.provider.name == "ollama" {
                // With only a URL, Ollama would be called through Chat Completions, which cannot set the window size.
                lines.push("    api: ollama".to_owned());
            }
        }
        lines.push(format!("agents:\n  defaults:\n    model: {}", quoted(&self.model)));
        // A server's clock is often in UTC, which says nothing of where its people live.
        let zone = TimeZone::system();
        let zone = zone.iana_name().filter(|name| name.contains('/') && !name.starts_with("Etc/"));
        lines.extend(zone.map(|name| format!("    timezone: {name}")));
        lines.extend(self.kind.defaults().iter().map(ToString::to_string));
        let name = self.name.as_deref().map(quoted);
        let more_agents = self.kind.more_agents();
        if name.is_some() || !more_agents.is_empty() {
            lines.push("  list:\n    - id: main".to_owned());
            lines.extend(name.as_ref().map(|name| format!("      name: {name}")));
            lines.extend(more_agents);
        }
        if self.platform.name != NO_PLATFORM {
            lines.push(format!("channels:\n  {}:", self.platform.name));
            for question in &self.platform.setup.questions {
                lines.push(format!("    {}: \"${{{}}}\"", question.key, question.variable));
            }
            let admins: Vec<_> = self.admins.iter().map(|id| quoted(id)).collect();
            lines.push(format!("    admins: [{}]", admins.join(", ")));
            lines.push("    # Takes turns as a person does.".to_owned());
            lines.extend(
                RECOMMENDED_POLICY.iter().map(|(key, value)| format!("    {key}: {value}")),
            );
            lines.extend(self.kind.manners(name.as_deref()));
        }
        for comment in lines.iter_mut().filter(|line| line.trim_start().starts_with('#')) {
            *comment = context.translate(&*comment);
        }
        lines.join("\n") + "\n"
    }
}

/// Returns a scalar that the config reads as exactly `text`.
fn quoted(text: &str) -> String {
    json!(text.replace("${", "$${")).to_string()
}

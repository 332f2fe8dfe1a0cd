//! What `claw init` can set up, and the keys and files that each needs.

use claw_agent::Language;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Kind {
    Assistant,
    Companion,
    Team,
}

/// The ids of a team's colleagues, and the descriptions by which the lead chooses one.
const COLLEAGUES: [(&str, &str); 2] =
    [("frontend", "Works on the web app."), ("backend", "Works on the server and the database.")];

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Assistant, Self::Companion, Self::Team];

    /// Returns its name and a hint.
    pub(super) fn describe(&self) -> (&str, &str) {
        match self {
            Self::Assistant => ("assistant", "one agent that answers when it is asked"),
            Self::Companion => {
                ("companion", "a character with a day of her own, for up to 300 model calls a day")
            }
            Self::Team => ("team", "a lead who hands work to two colleagues that change code"),
        }
    }

    pub(super) fn persona(self) -> &'static str {
        match self {
            Self::Assistant => "assistant",
            Self::Companion => "friend",
            Self::Team => "engineer",
        }
    }

    /// Returns the lines under `agents.defaults`.
    pub(super) fn defaults(self) -> &'static [&'static str] {
        match self {
            Self::Companion => &[
                "    world:",
                "      enabled: true",
                "      windows: [\"09:00-23:30\"]",
                "      beat_s: 120",
                "      calls_per_day: 300",
                "      # She may write first to these chats. /whoami shows a chat's address.",
                "      speak_to: []",
            ],
            _ => &[],
        }
    }

    /// Returns the lines of `agents.list` that follow the first agent's id and name.
    pub(super) fn more_agents(self) -> Vec<String> {
        if self != Self::Team {
            return Vec::new();
        }
        let mut lines = vec![
            format!("      delegates: [{}]", COLLEAGUES.map(|(id, _)| id).join(", ")),
            "    # Anyone in a group with the bot can have these run commands. Set allow_groups on the channel.".into(),
        ];
        for (id, description) in COLLEAGUES {
            lines.push(format!(
                "    - id: {id}\n      description: {description}\n      scenes: {{ group: coder }}"
            ));
        }
        lines
    }

    /// Returns the lines of the channel. `name` is the agent's, quoted.
    pub(super) fn manners(self, name: Option<&str>) -> Vec<String> {
        if self != Self::Companion {
            return Vec::new();
        }
        let mut lines =
            vec!["    notices: [poke]".to_owned(), "    reminders_per_member: 3".to_owned()];
        lines.extend(name.map(|name| format!("    group_policy: name\n    names: [{name}]")));
        lines
    }

    /// Returns the first text of `persona/world.md`, if this kind has a world.
    pub(super) fn world(self, language: Language) -> Option<&'static str> {
        let text = match language {
            Language::Zh => include_str!("world.zh.md"),
            _ => include_str!("world.en.md"),
        };
        (self == Self::Companion).then_some(text)
    }
}

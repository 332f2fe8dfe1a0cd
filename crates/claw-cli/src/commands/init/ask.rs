//! Asks questions on a terminal. Without a terminal, each question gets its default answer.

use std::io::{self, IsTerminal as _};

use anyhow::Result;
use claw_agent::Language;
use dialoguer::{Input, Password, Select};

use crate::{Context, language};

pub(super) struct Asker<'a> {
    context: &'a Context,
    has_terminal: bool,
}

impl<'a> Asker<'a> {
    pub(super) fn new(context: &'a Context, takes_defaults: bool) -> Self {
        Self {
            context,
            has_terminal: !takes_defaults
                && io::stdin().is_terminal()
                && io::stderr().is_terminal(),
        }
    }

    /// Asks for the language unless a flag has `given` it. All later questions and messages are in it.
    pub(super) fn language(&self, given: Option<&str>) -> Result<Language> {
        let mut is_chinese =
            given.map_or(language::of_locale() == Language::Zh, |name| name == "zh");
        if given.is_none() && self.has_terminal {
            let menu = Select::new().with_prompt("Language / 语言").items(["English", "中文"]);
            is_chinese = menu.default(is_chinese.into()).interact()? == 1;
        }
        let language = if is_chinese { Language::Zh } else { Language::En };
        self.context.speak(language);
        Ok(language)
    }

    /// Returns the option that a flag has `given`, or else the one that the user picks. `describe` gives an option's
    /// name and hint.
    pub(super) fn choose<T: Clone>(
        &self,
        question: &str,
        options: &[T],
        describe: impl Fn(&T) -> (&str, &str),
        (given, default): (Option<&str>, &str),
    ) -> Result<T> {
        let wanted = given.unwrap_or(default);
        let mut index = options.iter().position(|option| describe(option).0 == wanted).unwrap_or(0);
        if given.is_none() && self.has_terminal {
            let line = |(name, hint)| {
                format!("{name:<11} {}", self.context.translate(hint)).trim_end().to_owned()
            };
            let question = self.context.translate(question);
            let lines: Vec<_> = options.iter().map(describe).map(line).collect();
            index = Select::new().with_prompt(question).items(&lines).default(index).interact()?;
        }
        Ok(options[index].clone())
    }

    pub(super) fn text(&self, question: &str, default: &str) -> Result<String> {
        if !self.has_terminal {
            return Ok(default.into());
        }
        let input =
            Input::<String>::new().with_prompt(self.context.translate(question)).allow_empty(true);
        let input = if default.is_empty() { input } else { input.default(default.into()) };
        Ok(input.interact_text()?.trim().into())
    }

    /// Asks without echoing. The default is empty.
    pub(super) fn secret(&self, question: &str) -> Result<String> {
        if !self.has_terminal {
            return Ok(String::new());
        }
        Ok(Password::new().with_prompt(self.context.translate(question)).interact()?.trim().into())
    }
}

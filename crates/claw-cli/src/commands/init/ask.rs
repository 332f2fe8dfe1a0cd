//! Asks questions on a terminal. Without a terminal, each question gets its default answer.

use std::io::{self, IsTerminal as _};

use anyhow::Result;
use dialoguer::{Input, Password, Select};

pub(super) struct Asker {
    has_terminal: bool,
}

impl Asker {
    pub(super) fn new(takes_defaults: bool) -> Self {
        Self {
            has_terminal: !takes_defaults
                && io::stdin().is_terminal()
                && io::stderr().is_terminal(),
        }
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
            let line = |(name, hint)| format!("{name:<11} {hint}").trim_end().to_owned();
            let lines: Vec<_> = options.iter().map(describe).map(line).collect();
            index = Select::new().with_prompt(question).items(&lines).default(index).interact()?;
        }
        Ok(options[index].clone())
    }

    pub(super) fn text(&self, question: &str, default: &str) -> Result<String> {
        if !self.has_terminal {
            return Ok(default.into());
        }
        let input = Input::<String>::new().with_prompt(question).allow_empty(true);
        let input = if default.is_empty() { input } else { input.default(default.into()) };
        Ok(input.interact_text()?.trim().into())
    }

    /// Asks without echoing. The default is empty.
    pub(super) fn secret(&self, question: &str) -> Result<String> {
        if !self.has_terminal {
            return Ok(String::new());
        }
        Ok(Password::new().with_prompt(question).interact()?.trim().into())
    }
}

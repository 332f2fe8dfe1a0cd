//! Lists a binary's commands, flags and arguments, from its own help.

use std::{
    collections::BTreeSet,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Result;

use crate::cargo::stdout;

/// What one command's help offers.
#[derive(Default)]
struct Help {
    commands: Vec<String>,
    /// Such as `--yes`, `--config VALUE`, `--language en` and `ARGUMENT1`.
    inputs: Vec<String>,
}

/// Returns each thing that can be typed, such as `claw init --language en`.
pub(super) fn list(claw: &Path) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let mut waiting = vec!["claw".to_owned()];
    while let Some(name) = waiting.pop() {
        let mut command = Command::new(claw);
        command.args(name.split(' ').skip(1)).arg("-h").env("NO_COLOR", "1");
        let help = parse(&stdout(command.stderr(Stdio::inherit()))?);
        found.extend(help.inputs.iter().map(|input| format!("{name} {input}")));
        waiting.extend(help.commands.iter().map(|command| format!("{name} {command}")));
        found.insert(name);
    }
    Ok(found)
}

fn parse(text: &str) -> Help {
    let mut help = Help::default();
    let mut arguments = 0;
    for (section, entry) in entries(text) {
        let (syntax, about) = entry.split_once("  ").unwrap_or((&entry, ""));
        let mut names: Vec<_> = syntax.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        names.extend(bracketed(about, "[alias: ").chain(bracketed(about, "[aliases: ")));
        let values: Vec<_> = bracketed(about, "[possible values: ").collect();
        match section {
            "Commands:" => {
                help.commands
                    .extend(names.into_iter().filter(|name| *name != "help").map(str::to_owned));
            }
            // An argument's name is only for the help, so it goes by its position.
            "Arguments:" => {
                arguments += 1;
                help.inputs.push(format!("ARGUMENT{arguments}"));
                help.inputs
                    .extend(values.iter().map(|value| format!("ARGUMENT{arguments} {value}")));
            }
            _ => {
                let suffix = if syntax.contains('<') { " VALUE" } else { "" };
                for flag in names.iter().filter(|name| name.starts_with('-')) {
                    help.inputs.push(format!("{flag}{suffix}"));
                    help.inputs.extend(values.iter().map(|value| format!("{flag} {value}")));
                }
            }
        }
    }
    help
}

/// Returns each indented entry with its heading. A description that starts on a line of its own is joined to it.
fn entries(text: &str) -> Vec<(&str, String)> {
    /// An entry starts after two spaces, or after six if it is a flag without a short form.
    const CONTINUED: &str = "        ";
    let mut entries: Vec<(&str, String)> = Vec::new();
    let mut section = "";
    for line in text.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            section = line;
        } else if !line.starts_with(CONTINUED) && section.ends_with(':') {
            entries.push((section, line.trim().to_owned()));
        } else if let Some((_, entry)) = entries.last_mut() {
            entry.push_str(line);
        }
    }
    entries
}

/// Returns the items of a list such as `[possible values: a, b]`.
fn bracketed<'a>(text: &'a str, opening: &str) -> impl Iterator<Item = &'a str> {
    let list = text.split_once(opening).and_then(|(_, rest)| rest.split_once(']'));
    list.into_iter().flat_map(|(list, _)| list.split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_typed_is_read_from_the_help() {
        let help = parse(
            "Does things

Usage: claw do [OPTIONS] --to <ADDRESS> <SHELL>

Commands:
  add   Add one [aliases: new]
  help  Print this message

Arguments:
  <SHELL>  The shell [possible values: bash, zsh]

Options:
  -y, --yes           Unlike --gone, it asks nothing
      --to <ADDRESS>  The chat [aliases: --chat]
      --language <LANGUAGE>
          The language [default: en] [possible values: en, zh]
",
        );
        assert_eq!(help.commands, ["add", "new"]);
        assert_eq!(
            help.inputs.join(", "),
            "ARGUMENT1, ARGUMENT1 bash, ARGUMENT1 zsh, -y, --yes, --to VALUE, --chat VALUE, \
             --language VALUE, --language en, --language zh"
        );
    }
}

//! `secrets.env`: variables that the config reads after the process's own.

use std::collections::BTreeMap;

use claw_protocol::Secret;

use super::{ConfigError, Env, Source, masking::is_ordinary, process_env, source::decode};
use crate::error::Problem;

/// The variables in the [file beside a config](Source::secrets).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets(BTreeMap<String, Secret>);

impl Secrets {
    /// Reads the file beside `config`. A missing one is empty. No error quotes it.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or has a line that is not understood.
    pub fn read(config: &Source) -> Result<Self, ConfigError> {
        let source = config.secrets();
        Self::parse(&source.read()?).map_err(|problems| ConfigError::new(source.path(), problems))
    }

    /// Looks `name` up in `env` first, and then in the file. An empty variable in `env` does not hide the file's value.
    #[doc(alias = "lookup", alias = "get")]
    pub fn after(&self, env: Env<'_>, name: &str) -> Option<String> {
        match (env(name), self.0.get(name)) {
            (Some(value), _) if !value.is_empty() => Some(value),
            (empty, secret) => secret.map(|secret| secret.expose().to_owned()).or(empty),
        }
    }

    /// Returns the line that sets `name` to `value`, or `None` if no line can hold that value.
    pub fn line(name: &str, value: &str) -> Option<String> {
        let quote = ['\'', '"'].into_iter().find(|quote| !value.contains(*quote))?;
        (!value.contains(char::is_control)).then(|| format!("{name}={quote}{value}{quote}\n"))
    }

    /// Returns the text of the file beside `config`, with each of `values` set. Its other lines stay as they are.
    pub(crate) fn text_with(
        config: &Source,
        values: &BTreeMap<String, Secret>,
    ) -> Result<String, ConfigError> {
        let source = config.secrets();
        let error = |problem| ConfigError::new(source.path(), vec![problem]);
        let text = decode(&source.read()?).map_err(error)?.replace("\r\n", "\n");
        let mut lines: Vec<_> =
            text.split_terminator(['\n', '\r']).map(|line| format!("{line}\n")).collect();
        for (name, value) in values {
            let sets_it =
                |line: &str| parse_assignment(line.trim()).is_ok_and(|(set, _)| set == name);
            let unwritable = || {
                error(Problem::new(
                    None,
                    format!("{name} has a control character, or both kinds of quote"),
                ))
            };
            let new = Self::line(name, value.expose()).ok_or_else(unwritable)?;
            if !sets_it(&new) {
                return Err(error(Problem::new(
                    None,
                    "a variable's name has only letters, digits and `_`",
                )));
            }
            match lines.iter_mut().find(|line| sets_it(line)) {
                Some(line) => *line = new,
                None => lines.push(new),
            }
        }
        Ok(lines.concat())
    }

    /// Fails if the process's environment has another value for one of `values`, since that would win over the file's.
    pub(crate) fn check_not_hidden(
        config: &Source,
        values: &BTreeMap<String, Secret>,
    ) -> Result<(), ConfigError> {
        let is_hidden = |(name, new): &(&String, &Secret)| {
            process_env(name).is_some_and(|old| !old.is_empty() && old != new.expose())
        };
        let Some((name, _)) = values.iter().find(is_hidden) else { return Ok(()) };
        let message = format!(
            "{name} is set in the gateway's environment, which goes before secrets.env; change it there"
        );
        Err(ConfigError::new(config.path(), vec![Problem::new(None, message)]))
    }

    /// Returns the values that are not ordinary settings, going by their names.
    pub(super) fn secret_values(self) -> Vec<Secret> {
        let secrets = self.0.into_iter().filter(|(name, value)| !is_ordinary(name, value.expose()));
        secrets.map(|(_, value)| value).collect()
    }

    fn parse(bytes: &[u8]) -> Result<Self, Vec<Problem>> {
        let text = decode(bytes).map_err(|problem| vec![problem])?.replace("\r\n", "\n");
        let mut values = BTreeMap::new();
        let mut problems = Vec::new();
        let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            match parse_assignment(line) {
                Ok((name, _)) if values.contains_key(name) => {
                    problems.push(Problem::new(number, "sets a variable that is set above"));
                }
                Ok((name, value)) => _ = values.insert(name.to_owned(), Secret::from(value)),
                Err(message) => problems.push(Problem::new(number, message)),
            }
        }
        if problems.is_empty() { Ok(Self(values)) } else { Err(problems) }
    }
}

/// Splits `NAME=value`, and takes the value literally. A dotenv library would expand a `$` or a `\` in a key, and so
/// silently spoil it.
fn parse_assignment(line: &str) -> Result<(&str, &str), &'static str> {
    let exported = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let (name, value) = (exported.unwrap_or(line).split_once('='))
        .filter(|(name, _)| is_name(name.trim()))
        .ok_or("must be NAME=value, where NAME has only letters, digits and `_`")?;
    let name = name.trim();
    let trimmed = value.trim_start();
    let value = match trimmed.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let inside = trimmed.strip_prefix(quote).and_then(|rest| rest.split_once(quote));
            let (value, rest) = inside.ok_or("has a quote that is not closed on its line")?;
            if !rest.is_empty() && !rest.trim_start().starts_with('#') {
                return Err("has text after its closing quote");
            }
            value
        }
        Some('“' | '”' | '‘' | '’') => {
            return Err("has curly quotes; use straight ones, or none");
        }
        _ => [" #", "\t#"]
            .iter()
            .fold(value, |value, mark| value.split_once(mark).map_or(value, |(before, _)| before))
            .trim(),
    };
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(file: impl AsRef<[u8]>) -> Option<String> {
        Secrets::parse(file.as_ref()).ok()?.after(&|_| None, "KEY")
    }

    #[test]
    fn a_value_is_read_as_people_and_their_editors_write_it() {
        for file in [
            "KEY=a$b\\n#=",
            "\u{FEFF}KEY=a$b\\n#=\r\nOTHER=\r\n",
            "# keys\r\rexport KEY = \"a$b\\n#=\" # mine\r",
            "  KEY='a$b\\n#='\n",
            "KEY=a$b\\n#=  # mine",
        ] {
            assert_eq!(key(file).as_deref(), Some("a$b\\n#="), "{file:?}");
        }
        for value in ["it's", "say \"hi\" # ", ""] {
            assert_eq!(key(Secrets::line("KEY", value).unwrap()).as_deref(), Some(value));
        }
        assert_eq!((Secrets::line("KEY", "a\nB=c"), Secrets::line("KEY", "'\"")), (None, None));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for file in ["KEY: a", "KEY='a", "KEY='a'b", "KEY=“a”", "KEY=a\nKEY=b", "set KEY=a"] {
            assert!(Secrets::parse(file.as_bytes()).is_err(), "{file:?}");
        }
    }

    #[test]
    fn the_process_comes_first_unless_it_has_nothing() {
        let secrets = Secrets::parse(b"KEY=file").unwrap();
        assert_eq!(secrets.after(&|_| Some("own".into()), "KEY").unwrap(), "own");
        assert_eq!(secrets.after(&|_| Some(String::new()), "KEY").unwrap(), "file");
    }
}

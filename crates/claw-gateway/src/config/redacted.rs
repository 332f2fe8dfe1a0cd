//! Replaces the secrets in the config's text with marks such as `<hidden:48151623>`, and puts them back after an edit.
//!
//! A mark's number is a keyed hash of its secret. So it means the same in every version of the file, wherever it stands.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use claw_protocol::{Masker, Secret, adapter::Platform};
use serde_json::Value;

use super::{
    Config, ConfigError, Secrets, Source,
    env::variable,
    masking::url_secrets,
    schema,
    shape::Shape,
    source::decode,
    tree::{self, Kind, Node, shown_key},
};
use crate::{error::Problem, token};

const MARK: &str = "<hidden:";

/// One version of the file, with its secrets redacted.
pub(crate) struct Redacted {
    source: Source,
    schema: Value,
    known: Vec<Secret>,
    text: String,
    /// What each mark's number stands for.
    hidden: BTreeMap<u32, Secret>,
}

/// For each character of a text, whether it is to be hidden.
struct HiddenChars(Vec<bool>);

impl Config {
    /// Returns the text of the file at `source`, with a mark such as `<hidden:48151623>` in place of each secret that is
    /// written in it. A config that has such a mark is refused.
    ///
    /// # Errors
    ///
    /// Fails if the file or its [`Secrets`] cannot be read or parsed.
    pub fn text_without_secrets(
        source: &Source,
        platforms: &[Arc<dyn Platform>],
    ) -> Result<String, ConfigError> {
        let known = Secrets::read(source)?.secret_values();
        // Nobody keeps this key, so the marks help nobody to guess.
        let key = token::generate().map_err(|error| {
            ConfigError::new(source.path(), vec![Problem::new(None, error.to_string())])
        })?;
        Ok(Redacted::new(source, &source.read()?, platforms, &known, &key)?.text)
    }
}

impl Redacted {
    /// Hides the values that the schema calls secret, the values of unknown keys, and the `known` secrets wherever they
    /// stand.
    pub(crate) fn new(
        source: &Source,
        bytes: &[u8],
        platforms: &[Arc<dyn Platform>],
        known: &[Secret],
        key: &Secret,
    ) -> Result<Self, ConfigError> {
        let source = source.clone();
        let schema = schema(platforms);
        let known = known.to_vec();
        let mut redacted =
            Self { source, schema, known, text: String::new(), hidden: BTreeMap::new() };
        let text = decode(bytes).map_err(|problem| redacted.error(vec![problem]))?;
        let to_hide = redacted.find_secrets(&text)?;
        // A mark never spans lines, so that a problem's line is the same with marks as without.
        let chars: Vec<_> =
            text.chars().zip(to_hide.0).map(|(c, hide)| (c, hide && !"\r\n".contains(c))).collect();
        for run in chars.chunk_by(|a, b| a.1 == b.1) {
            let piece: String = run.iter().map(|(c, _)| c).collect();
            if run[0].1 {
                let number = redacted.hide(piece.into(), key);
                redacted.text += &format!("{MARK}{number}>");
            } else {
                redacted.text += &piece;
            }
        }
        Ok(redacted)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Returns `edited` with its marks replaced by their secrets. It fails if a mark was moved to where its secret
    /// would show.
    pub(crate) fn restore(&self, edited: &str) -> Result<String, ConfigError> {
        let mut pieces = edited.split(MARK);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut restored = Vec::new();
        let mut line = 1 + text.matches('\n').count();
        let mut at = text.chars().count();
        for piece in pieces {
            let found =
                piece.split_once('>').and_then(|(number, rest)| Some((self.secret(number)?, rest)));
            let unknown = || {
                self.error(vec![Problem::new(
                    line,
                    "this mark stands for nothing that is in the file now; type the value",
                )])
            };
            let (secret, rest) = found.ok_or_else(unknown)?;
            let end = at + secret.chars().count();
            restored.push((line, at..end));
            line += rest.matches('\n').count();
            at = end + rest.chars().count();
            text.extend([secret, rest]);
        }
        let to_hide = self.find_secrets(&text)?;
        let exposed = restored.into_iter().filter(|(_, range)| !to_hide.hides(range.clone()));
        let problems: Vec<_> = exposed
            .map(|(line, _)| Problem::new(line, "a hidden value would show here; type it instead"))
            .collect();
        if problems.is_empty() { Ok(text) } else { Err(self.error(problems)) }
    }

    /// Masks the hidden values in an error that quotes them.
    pub(crate) fn mask(&self, error: ConfigError) -> ConfigError {
        error.masked(&Masker::new(self.known.iter().chain(self.hidden.values()).cloned()))
    }

    /// Returns what the mark with this number stands for.
    fn secret(&self, number: &str) -> Option<&str> {
        self.hidden.get(&number.parse().ok()?).map(Secret::expose)
    }

    /// Returns the number of the mark for `secret`.
    fn hide(&mut self, secret: Secret, key: &Secret) -> u32 {
        let mut number = token::short_hash(key, secret.expose());
        while *self.hidden.entry(number).or_insert_with(|| secret.clone()) != secret {
            number += 1;
        }
        number
    }

    fn error(&self, problems: Vec<Problem>) -> ConfigError {
        self.mask(ConfigError::new(self.source.path(), problems))
    }

    /// Finds the characters of `text` that must not be shown.
    fn find_secrets(&self, text: &str) -> Result<HiddenChars, ConfigError> {
        let document = tree::parse(text.as_bytes());
        if !document.problems.is_empty() {
            return Err(self.error(document.problems));
        }
        let mut to_hide = HiddenChars(vec![false; text.chars().count()]);
        let shape = Shape::new(&self.schema);
        to_hide.value(&document.root, Some(shape));

        let mut keys = BTreeSet::new();
        shape.secret_keys(&mut keys);
        let comments = text.lines().filter_map(|line| Some(line.split_once('#')?.1));
        let in_comments =
            comments.flat_map(|comment| keys.iter().filter_map(|key| value_of(key, comment)));
        let passwords = text.split(|c: char| c.is_whitespace() || c == ',').flat_map(url_secrets);
        let known =
            self.known.iter().map(Secret::expose).filter(|secret| secret.len() >= Masker::MIN_LEN);
        let starts: Vec<_> = text.char_indices().map(|(byte, _)| byte).collect();
        let index = |byte| starts.partition_point(|start| *start < byte);
        for secret in
            in_comments.chain(passwords).chain(known).filter(|secret| !is_variable(secret))
        {
            for (byte, _) in text.match_indices(secret) {
                to_hide.hide(index(byte)..index(byte + secret.len()));
            }
        }
        Ok(to_hide)
    }
}

impl HiddenChars {
    /// Hides the secrets in `node`. The value of an unknown key has no `shape`, and is hidden whole.
    fn value(&mut self, node: &Node, shape: Option<Shape<'_>>) {
        let forms = shape.map(Shape::forms).unwrap_or_default();
        match &node.kind {
            Kind::Scalar { text, .. } => {
                if !is_variable(text) && (shape.is_none() || forms.iter().any(|form| form.secret)) {
                    self.hide(node.span.clone());
                }
            }
            Kind::List(items) => {
                let shape = forms.iter().find(|form| form.is("array")).map(|form| form.items());
                items.iter().for_each(|item| self.value(item, shape));
            }
            Kind::Map(entries) => {
                for entry in entries {
                    let shape = forms.iter().find_map(|form| form.property(&entry.key));
                    if shape.is_none() && shown_key(&entry.key) != entry.key {
                        self.hide(entry.span.clone());
                    }
                    self.value(&entry.value, shape);
                }
            }
            Kind::Null => {}
        }
    }

    fn hide(&mut self, range: Range<usize>) {
        self.0.iter_mut().take(range.end).skip(range.start).for_each(|hide| *hide = true);
    }

    fn hides(&self, range: Range<usize>) -> bool {
        self.0.get(range).is_some_and(|range| range.iter().all(|hide| *hide))
    }
}

/// Fails if `text` has a mark, which would otherwise be taken for the secret that it stands for.
pub(super) fn refuse_marks(text: &str) -> Result<(), &'static str> {
    let mut numbers = text.split(MARK).skip(1).filter_map(|rest| rest.split_once('>'));
    if numbers.any(|(number, _)| number.parse::<usize>().is_ok()) {
        return Err(
            "has a `<hidden:N>` mark where a secret was left out; write the secret in its place",
        );
    }
    Ok(())
}

/// Returns the value that a comment gives `key`.
fn value_of<'a>(key: &str, comment: &'a str) -> Option<&'a str> {
    let rest = comment.split_once(&format!("{key}:"))?.1;
    let value = rest.split_whitespace().next()?.trim_end_matches(',').trim_matches(['"', '\'']);
    Some(value).filter(|value| value.len() >= Masker::MIN_LEN)
}

/// Returns whether `text` is empty, or only names a variable.
fn is_variable(text: &str) -> bool {
    let rest = text.strip_prefix("${").and_then(variable).map_or(text, |(_, rest)| rest);
    rest.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# 密钥 api_key: test-old-key
gateway: { token: \"test-\\x41-token\", log_level: info }
providers:
  a: { api_kye: test-misspelt, api_key: \"${KEY}\", base_url: 'http://me:test-password@example.com' }
  b: {api_key:test-glued}
  c:
    api_key: |
      test-block
agents: { list: [{ id: main, name: test-known }] }
";

    fn redacted(text: &str) -> Result<Redacted, ConfigError> {
        let source = Source::locate(Some("claw.yaml".into()), &|_| None);
        Redacted::new(&source, text.as_bytes(), &[], &["test-known".into()], &"test-key".into())
    }

    #[test]
    fn no_secret_shows_and_all_come_back() {
        let redacted = redacted(FILE).unwrap();
        assert!(!redacted.text().contains("test-"), "{}", redacted.text());
        assert!(
            redacted.text().contains("\"${KEY}\"") && redacted.text().contains("log_level: info")
        );
        let edited = redacted.text().replace("info", "warn");
        assert_eq!(redacted.restore(&edited).unwrap(), FILE.replace("info", "warn"));
    }

    #[test]
    fn a_mark_cannot_be_moved_into_sight() {
        let redacted = redacted("gateway: { token: test-token }").unwrap();
        let mark = redacted.text.split(' ').nth(3).unwrap();
        for (edited, problem) in [
            ("\nagents: { list: [{ id: <hidden:1> }] }", "2: a hidden value would show"),
            ("# <hidden:1>", "1: a hidden value would show"),
            ("gateway: { token: <hidden:2> }", "1: this mark stands for nothing"),
        ] {
            let edited = edited.replace("<hidden:1>", mark);
            assert!(
                redacted.restore(&edited).unwrap_err().to_string().contains(problem),
                "{edited}"
            );
        }
    }

    #[test]
    fn an_older_text_keeps_each_key_with_its_provider_or_is_refused() {
        let older = "providers:\n  b: { api_key: test-b }\n";
        let shown = redacted(older).unwrap().text;
        let with_another =
            redacted("providers:\n  a: { api_key: test-a }\n  b: { api_key: test-b }\n").unwrap();
        assert_eq!(with_another.restore(&shown).unwrap(), older);
        let replaced = redacted("providers:\n  b: { api_key: test-new }\n").unwrap();
        assert!(
            replaced
                .restore(&shown)
                .unwrap_err()
                .to_string()
                .contains("2: this mark stands for nothing")
        );
    }

    #[test]
    fn a_key_in_a_url_is_hidden_and_the_rest_of_the_url_is_not() {
        let file = "providers: { a: { base_url: 'https://example.com/v1?api-version=2027&apiKey=test-one&sig=test-two#x' } }";
        let redacted = redacted(file).unwrap();
        assert!(
            !redacted.text.contains("test-") && redacted.text.contains("api-version=2027&apiKey=<"),
            "{}",
            redacted.text
        );
        assert_eq!(redacted.restore(&redacted.text).unwrap(), file);
    }

    #[test]
    fn a_file_that_cannot_be_parsed_is_not_shown() {
        assert!(redacted("gateway: { token: test-token").is_err());
        assert!(redacted("gateway: { token: test-one, token: test-two }").is_err());
    }
}

//! Keeps the Chinese catalogs in step with the messages in the code.
//!
//! A catalog's keys are the code's own string literals. A key that the code no longer has is stale. A sentence that an
//! operator is sure to meet needs a key.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context as _, Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex_lite::Regex;
use serde_json::Value;

use crate::files;

/// Every sentence in a file whose path has one of these is for operators.
const OPERATOR_FILES: [&str; 8] = [
    "claw-gateway/src/config/",
    "claw-gateway/src/doctor/",
    "claw-gateway/src/error/",
    "claw-gateway/src/http/",
    "claw-cli/src/commands/init/",
    "claw-cli/src/commands/doctor.rs",
    "/src/platform.rs",
    "/src/settings.rs",
];
/// So is every sentence in the arguments of these, wherever they are.
const OPERATOR_CALLS: [&str; 2] = ["note", "Down"];
/// The log stays in English, and the others take no messages.
const OTHER_CALLS: [&str; 8] = ["debug", "info", "warn", "doc", "expect", "allow", "arg", "say"];
/// Files whose sentences need no translation.
const SKIPPED: [&str; 6] =
    ["/tests", "/stand_in", "/examples/", "claw-testkit", "claw-example", "http/pages.rs"];
/// Sentences in operators' files that go to a model or a shell, or are only a piece of a line.
const NOT_SHOWN: [&str; 5] = [
    "Name this colour.",
    "Works on the web app.",
    "Works on the server and the database.",
    "cat ../outside; echo alive",
    "\n{path}: and {more} more",
];
/// The catalog of texts that no one literal holds, such as those of the system.
const UNCHECKED: &str = "libraries.json";

#[derive(Default)]
struct Messages {
    all: BTreeSet<String>,
    /// Those that need a translation, each with its file.
    for_operators: BTreeMap<String, String>,
}

pub(crate) fn check(root: &Path) -> Result<Vec<String>> {
    let mut messages = Messages::default();
    let mut catalogs = Vec::new();
    for (path, text) in files::read_all(root)? {
        let path = path.to_string_lossy().replace('\\', "/");
        if path.contains("/locales/") && path.ends_with(".json") {
            let entries: BTreeMap<String, String> =
                serde_json::from_str(&text).context(path.clone())?;
            catalogs.push((path, entries));
        } else if path == "docs/claw.schema.json" {
            messages.add_descriptions(&serde_json::from_str(&text)?, &path);
        } else if path.starts_with("crates/")
            && path.ends_with(".rs")
            && !SKIPPED.iter().any(|part| path.contains(part))
        {
            let tokens = text.parse().map_err(|error| anyhow!("{path}: {error}"))?;
            messages.add_literals(
                tokens,
                &path,
                OPERATOR_FILES.iter().any(|part| path.contains(part)),
            );
        }
    }

    let blank = Regex::new(r"\{\{|\{(\w*)(?::[^{}]*)?\}")?;
    let mut violations = Vec::new();
    for (path, entries) in &catalogs {
        for (english, chinese) in entries {
            messages.for_operators.remove(english);
            if !messages.all.contains(english) && !path.ends_with(UNCHECKED) {
                violations.push(format!("{path}: the code no longer has {english:?}"));
            }
            if blanks(&blank, english) != blanks(&blank, chinese) {
                violations.push(format!("{path}: the translation of {english:?} has other blanks"));
            }
        }
    }
    let missing = messages.for_operators.iter();
    violations.extend(missing.map(|(english, path)| format!("{path}: no catalog has {english:?}")));
    Ok(violations)
}

/// Returns the names of the blanks in a format string, with its number for one that has none.
fn blanks(blank: &Regex, format: &str) -> BTreeSet<String> {
    let names = blank.captures_iter(format).filter_map(|found| Some(found.get(1)?.as_str()));
    let (unnamed, named): (Vec<_>, Vec<_>) = names.partition(|name| name.is_empty());
    named.into_iter().map(str::to_owned).chain((0..unnamed.len()).map(|n| n.to_string())).collect()
}

impl Messages {
    fn add_descriptions(&mut self, schema: &Value, path: &str) {
        match schema {
            Value::Array(items) => items.iter().for_each(|item| self.add_descriptions(item, path)),
            Value::Object(fields) => {
                if let Some(Value::String(text)) = fields.get("description") {
                    self.all.insert(text.clone());
                    self.for_operators.insert(text.clone(), path.to_owned());
                }
                fields.values().for_each(|field| self.add_descriptions(field, path));
            }
            _ => {}
        }
    }

    fn add_literals(&mut self, tokens: TokenStream, path: &str, is_for_operators: bool) {
        let mut name = String::new();
        for token in tokens {
            match token {
                // The log's macro has the name of the attribute that holds an error's message.
                TokenTree::Punct(mark) if mark.as_char() == '!' && name == "error" => {
                    name = "warn".into()
                }
                TokenTree::Ident(ident) => name = ident.to_string(),
                TokenTree::Group(group)
                    if group.delimiter() == Delimiter::Brace && name == "tests" => {}
                TokenTree::Group(group) => {
                    let is_shown = !OTHER_CALLS.contains(&name.as_str())
                        && (is_for_operators || OPERATOR_CALLS.contains(&name.as_str()));
                    self.add_literals(group.stream(), path, is_shown);
                    name.clear();
                }
                TokenTree::Literal(literal) if name != "doc" => {
                    let syn::Lit::Str(literal) = syn::Lit::new(literal) else { continue };
                    let text = literal.value();
                    if is_for_operators && is_sentence(&text) && !NOT_SHOWN.contains(&text.as_str())
                    {
                        self.for_operators.insert(text.clone(), path.to_owned());
                    }
                    self.all.insert(text);
                }
                _ => {}
            }
        }
    }
}

/// Returns whether `text` has three plain words or more.
fn is_sentence(text: &str) -> bool {
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic());
    text.split(' ').filter(is_word).count() >= 3
}

#[cfg(test)]
mod tests {
    #[test]
    fn stale_missing_and_mismatched_entries_are_found() {
        let code = r#"
            /// This is a comment.
            fn f() { turn.note(format!("it has no {} here")); turn.note("nobody has translated this"); g("a prompt for models"); }
            mod tests { fn t() { turn.note("only in a test"); } }"#;
        let catalog = r#"{"it has no {} here": "没有 {what}", "is gone now": "没了"}"#;
        let root = crate::files::plant(&[
            ("crates/a/src/lib.rs", code),
            ("crates/a/locales/zh.json", catalog),
        ]);
        assert_eq!(
            super::check(root.path()).unwrap(),
            [
                r#"crates/a/locales/zh.json: the code no longer has "is gone now""#,
                r#"crates/a/locales/zh.json: the translation of "it has no {} here" has other blanks"#,
                r#"crates/a/src/lib.rs: no catalog has "nobody has translated this""#,
            ]
        );
    }
}

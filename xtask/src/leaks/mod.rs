//! The `leaks` guard: no real identifier or key in any file, this one included.

mod patterns;

use std::{collections::BTreeSet, fs, io, path::Path};

use anyhow::{Context as _, Result, ensure};
use regex_lite::Regex;
use sha2::{Digest as _, Sha256};

use self::patterns::Patterns;
use crate::files;

/// Hashes of identifiers that no pattern would find, one a line.
const BANNED: &str = "xtask/leaks.sha256";
/// The shortest identifier that can be banned, in bytes.
const MIN_LEN: usize = 5;

/// Returns the place and kind of each leak, but never the leak itself, since CI logs are public.
pub(crate) fn check(root: &Path) -> Result<Vec<String>> {
    let patterns = Patterns::new()?;
    let banned = banned(root)?;
    let find = |line: &str| {
        let is_banned = !banned.is_empty() && words(line).any(|word| banned.contains(&hash(word)));
        if is_banned { Some("a banned identifier") } else { patterns.find(line) }
    };
    // In a database, a chat's placeholder runs straight into the next column.
    let placeholder = Regex::new(r"\b(?:private:2|group:3)\d{5}")?;
    let mut violations = Vec::new();
    for (path, mut text) in files::read_all(root)? {
        if text.starts_with("SQLite format 3\0") {
            text = placeholder.replace_all(&text, "$0 ").into_owned();
        }
        let path = path.to_string_lossy();
        violations.extend(find(&path).map(|kind| format!("{path}: its name has {kind}")));
        let mut list_key = "";
        for (line, number) in text.lines().zip(1..) {
            // An item of a YAML list is judged as a value of the key above it.
            let item = line.trim_start().strip_prefix("- ");
            let in_list = item.and_then(|item| patterns.find(&format!("{list_key} {item}")));
            if item.is_none() {
                list_key = if line.ends_with(':') { line } else { "" };
            }
            violations
                .extend(find(line).or(in_list).map(|kind| format!("{path}:{number}: {kind}")));
        }
    }
    Ok(violations)
}

/// Bans each line of `identifiers`.
pub(crate) fn add(root: &Path, identifiers: &str) -> Result<()> {
    let mut hashes = banned(root)?;
    let identifiers: Vec<_> = identifiers.lines().filter(|line| !line.trim().is_empty()).collect();
    ensure!(!identifiers.is_empty(), "give the identifiers on standard input, one a line");
    for identifier in identifiers {
        let identifier = identifier.trim().trim_start_matches(['+', '-']);
        ensure!(
            words(identifier).any(|word| word == identifier),
            "an identifier is {MIN_LEN} or more ASCII letters, digits, `-` and `_`"
        );
        hashes.insert(hash(identifier));
    }
    let text: String = hashes.into_iter().map(|hash| hash + "\n").collect();
    fs::write(root.join(BANNED), text).context(BANNED)
}

fn banned(root: &Path) -> Result<BTreeSet<String>> {
    match fs::read_to_string(root.join(BANNED)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
        text => Ok(text.context(BANNED)?.lines().map(str::to_owned).collect()),
    }
}

/// Returns all that may be an identifier: whole words, their parts, and the numbers in them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let whole = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let parts = line.split(|c: char| !c.is_ascii_alphanumeric());
    let numbers = line.split(|c: char| !c.is_ascii_digit());
    whole.chain(parts).chain(numbers).filter(|word| word.len() >= MIN_LEN)
}

fn hash(word: &str) -> String {
    format!("{:x}", Sha256::digest(word.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::plant;

    fn scan(text: &str) -> Vec<String> {
        check(plant(&[("a.md", text), ("target/built", text)]).path()).unwrap()
    }

    #[test]
    fn each_kind_of_identifier_is_caught_and_not_repeated() {
        // Made up here, since this file is scanned too.
        let digits = |n| "1357924680".chars().cycle().take(n).collect::<String>();
        let mixed = |n| "a1b2c3".chars().cycle().take(n).collect::<String>();
        let qq = digits(9);
        for leak in [
            format!("self_id: {qq}"),
            format!("{{\"user_id\": \"{qq}\"}}"),
            format!("admins: [200001, {qq}]"),
            format!("admins:\n  - 200001\n  - {qq}"),
            format!("[CQ:at,qq={qq}]"),
            format!("X-Self-ID: {qq}"),
            format!("onebot:default:group:{qq}"),
            format!("-100{}", digits(10)),
            format!("/bot{qq}:{}/getMe", mixed(35)),
            format!("ou_{}", mixed(32)),
            format!("U0{}", mixed(9).to_uppercase()),
            format!("xoxb-{}", mixed(30)),
            format!("<@{}>", digits(18)),
            format!("电话{}。", digits(11)),
            format!("call +44 {}", digits(10)),
            format!("sk-{}", mixed(32)),
            format!("app_secret: {}", mixed(32)),
            format!("-----BEGIN {} KEY-----", "PRIVATE"),
        ] {
            let found = scan(&leak);
            let place = format!("a.md:{}: a", leak.lines().count());
            assert!(found.len() == 1 && found[0].starts_with(&place), "{leak}: {found:?}");
            assert!(!found[0].contains(&qq));
        }
    }

    #[test]
    fn placeholders_and_ordinary_numbers_pass() {
        let text = r#"
            self_id: 10001, admins: [200001, "299999"], group_id: 300_001, chat_id: -1000000300001
            ou_test_lead U0000001 <@100000000000200001> 13800000000 sk-test-key-of-some-real-length
            time: 1766657124, ms: 1766657124123, message_id: 1834729561, size: 16777216
            2026-12-25T10:05:24+08:00, 0.13579246801, max_tokens: 128000, user_id: 7
            checksum = "5587fbafefea75483aab13579246801a20bb990d235b20b98e9d021e41c761cc"
        "#;
        assert_eq!(scan(text), [""; 0]);
    }

    #[test]
    fn a_banned_identifier_is_caught_anywhere_and_stored_only_as_a_hash() {
        let root = plant(&[("xtask/notes", "ask\nwx_Some-Body or bot8642086")]);
        assert!(check(root.path()).unwrap().is_empty());
        for identifier in ["wx_some-body", "8642086"] {
            fs::write(root.path().join(BANNED), "").unwrap();
            add(root.path(), identifier).unwrap();
            assert_eq!(check(root.path()).unwrap(), ["xtask/notes:2: a banned identifier"]);
        }
        assert!(add(root.path(), "two words").is_err());
    }
}

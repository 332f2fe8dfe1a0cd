//! Tells ordinary settings from secrets in maps that hold both, such as an MCP server's `env`, and in URLs.

/// A name that contains one of these is taken to name a credential.
const CREDENTIAL_PARTS: &[&str] = &[
    "auth", "bearer", "cookie", "cred", "key", "pass", "private", "pwd", "salt", "secret", "seed",
    "session", "sign", "token", "hook",
];
/// So is a name that has one of these as a whole word. They are too short to look for inside other words.
const CREDENTIAL_WORDS: &[&str] =
    &["ak", "code", "cvv", "jwt", "otp", "pat", "pin", "psk", "pw", "sid", "sk", "totp"];
/// A parameter of a URL whose name ends so holds a credential. The list above would also take `target_session_attrs`.
const URL_KEYS: &[&str] =
    &["auth", "key", "password", "pwd", "secret", "sig", "sign", "signature", "token"];
/// A name that ends in one of these words names a quantity, as `TOKEN_TTL` and `MAX_TOKENS` do.
const QUANTITIES: &[&str] = &[
    "bytes", "count", "interval", "length", "limit", "ms", "port", "seconds", "size", "timeout",
    "tokens", "ttl", "version",
];
/// A name that ends in one of these words says where a credential is kept, as `TOKEN_FILE` does.
const LOCATIONS: &[&str] = &["credentials", "dir", "directory", "file", "folder", "path", "sock"];
/// A run of this many letters and digits may be a key, if it mixes letters with digits or upper with lower case.
const MIN_KEY_CHARS: usize = 16;

/// Returns whether `value` is a number or a path that `name` gives no reason to hide.
pub(super) fn is_ordinary(name: &str, value: &str) -> bool {
    let words = words(name);
    let ends_in = |list: &[&str]| words.last().is_some_and(|word| list.contains(&word.as_str()));
    let is_credential = words.iter().any(|word| {
        CREDENTIAL_WORDS.contains(&word.as_str())
            || CREDENTIAL_PARTS.iter().any(|part| word.contains(part))
    });
    let value = value.trim();
    if is_number(value) {
        return !is_credential || ends_in(QUANTITIES);
    }
    is_path(value) && (!is_credential || ends_in(LOCATIONS))
}

/// Returns the password of a URL, and the keys in its query. They are secrets, whatever the schema says.
pub(super) fn url_secrets(text: &str) -> Vec<&str> {
    let Some((_, rest)) = text.split_once("://") else { return Vec::new() };
    let user = rest.split(['/', '?', '#']).next().and_then(|authority| authority.rsplit_once('@'));
    let password = user.and_then(|(user, _)| user.split_once(':')).map(|(_, password)| password);
    let pairs = rest.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
    // The text may be a word of the file, which goes on after the URL.
    let pairs =
        pairs.filter_map(|(name, value)| Some((name, value.split(['#', '"', '\'']).next()?)));
    let keys = pairs.filter(|(name, value)| {
        words(name).last().is_some_and(|word| URL_KEYS.iter().any(|key| word.ends_with(key)))
            && !is_ordinary(name, value)
    });
    password.into_iter().chain(keys.map(|(_, value)| value)).collect()
}

/// Splits `API_KEY`, `X-Api-Key` and `apiKey` into words in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_number(value: &str) -> bool {
    let unsigned = value.strip_prefix('-').unwrap_or(value);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_digit());
    unsigned.splitn(2, '.').all(is_digits)
}

/// Returns whether `value` looks like a path. A base64 key that starts with a slash does not, and neither does a
/// webhook's path that holds a token.
fn is_path(value: &str) -> bool {
    let has_drive =
        matches!(value.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    let starts = ["/", "~/", "./", "../", ".\\", "..\\", "\\\\"];
    let looks_random = |run: &str| {
        let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
        let kinds = kinds.into_iter().filter(|is_kind| run.as_bytes().iter().any(is_kind));
        run.len() >= MIN_KEY_CHARS && kinds.count() > 1
    };
    (has_drive || starts.iter().any(|start| value.starts_with(start)))
        && !value.contains(['=', '+', '?', '\n'])
        && !value.split(|c: char| !c.is_ascii_alphanumeric()).any(looks_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_paths_are_ordinary() {
        for (name, value) in [
            ("PORT", "8080"),
            ("RATIO", "-0.25"),
            ("MAX_TOKENS", "4096"),
            ("sessionTimeout", "3600"),
            ("PATH", "/usr/local/bin:/usr/bin"),
            ("NOTES", "~/My Notes/笔记"),
            ("DATA", "C:\\Users\\me\\data"),
            ("TOKEN_FILE", "/run/secrets/token"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "./account.json"),
        ] {
            assert!(is_ordinary(name, value), "{name}");
        }
    }

    #[test]
    fn a_secret_that_looks_like_one_of_those_is_not() {
        for (name, value) in [
            ("PGPASSWORD", "20270104"),
            ("X-Api-Key", "20270104"),
            ("doorPin", "4417"),
            ("DB_PW2", "4417"),
            ("TOKEN", "/test/value"),
            ("ACCESS", "/testK7MDENG0bPxRfiCY/example"),
            ("ACCESS", "/test+example="),
            ("ACCESS", "test/example"),
            ("SECRET_PATH", "/hooks/test0000001example"),
            ("REGION", "north"),
        ] {
            assert!(!is_ordinary(name, value), "{name}");
        }
    }
}

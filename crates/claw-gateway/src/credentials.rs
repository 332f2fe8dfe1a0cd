//! Keeps what a platform's [login](claw_protocol::adapter::Login) has yielded.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write as _},
    path::Path,
};

use claw_protocol::{
    AccountId, Secret,
    adapter::{Credentials, Setup},
};

use crate::{
    config::{ConfigError, Secrets, Source},
    error::Problem,
};

/// Writes `credentials` to the secrets file beside `config`, and returns the variable that now holds each key.
///
/// The account `default` has the variables of the platform's `setup`. Any other has its name after them, as in
/// `WEIXIN_TOKEN_WORK`.
///
/// # Errors
///
/// Fails if the file cannot be read or written, or if the process's environment sets one of the variables, and so would
/// hide it.
pub fn save(
    config: &Source,
    setup: &Setup,
    account: &AccountId,
    credentials: &Credentials,
) -> Result<BTreeMap<&'static str, String>, ConfigError> {
    let mut variables = BTreeMap::new();
    let mut values = BTreeMap::<String, Secret>::new();
    for (key, answer) in &credentials.answers {
        let Some(question) = setup.questions.iter().find(|question| question.key == *key) else {
            continue;
        };
        let variable = variable_of(question.variable, account);
        values.insert(variable.clone(), answer.clone());
        variables.insert(*key, variable);
    }
    Secrets::check_not_hidden(config, &values)?;
    let text = Secrets::text_with(config, &values)?;
    let file = config.secrets();
    replace(file.path(), &text).map_err(|error| {
        ConfigError::new(
            file.path(),
            vec![Problem::new(None, format!("cannot be written: {error}"))],
        )
    })?;
    Ok(variables)
}

/// Characters that a variable cannot have are spelt out, so that two accounts never share one.
fn variable_of(usual: &str, account: &AccountId) -> String {
    let spell = |c: char| match c.is_ascii_alphanumeric() || c == '_' {
        true => c.to_ascii_uppercase().to_string(),
        false => format!("X{:X}", u32::from(c)),
    };
    match account.name() {
        "default" => usual.to_owned(),
        name => format!("{usual}_{}", name.chars().map(spell).collect::<String>()),
    }
}

/// Replaces the file whole, so that a running gateway never reads half of it. Only its owner can read the new one.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    let temporary = file.into_temp_path().keep()?;
    crate::data_dir::rename(&temporary, &path).inspect_err(|_| _ = fs::remove_file(&temporary))
}

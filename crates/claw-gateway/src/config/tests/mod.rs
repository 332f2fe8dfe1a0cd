//! The config as its users meet it, with a made-up platform called `chat`.

mod chats;
mod files;
mod hooks;
mod ids;
mod meaning;
mod memory;
mod mistakes;
mod models;
mod rights;
mod world;

use std::{net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use claw_protocol::{
    Secret, UserId,
    adapter::{AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use super::{Config, ConfigError, Source};

struct Chat(&'static str);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the fields are here for their schema")]
struct ChatSettings {
    self_id: Option<UserId>,
    access_token: Option<Secret>,
    listen: Option<SocketAddr>,
    path: Option<String>,
    extra: Option<Value>,
}

#[async_trait]
impl Platform for Chat {
    fn name(&self) -> &'static str {
        self.0
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        ChatSettings::json_schema(generator)
    }

    fn conventions(&self) -> Conventions {
        let mut conventions = Conventions::default();
        conventions.quoted_lines = true;
        conventions.max_chars = Some(3000);
        conventions
    }

    fn id_form(&self, _: &AccountSettings, _: IdKind) -> Option<IdForm> {
        Some(IdForm::new("an id is a number", IdForm::is_number))
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        accounts.iter().try_for_each(|account| match account.parse::<ChatSettings>()?.path {
            Some(path) if !path.starts_with('/') => {
                Err(account.error("path", format!("`{path}` must start with /")))
            }
            _ => Ok(()),
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Err(account.error("listen", "this platform only has settings"))
    }
}

fn platforms() -> [Arc<dyn Platform>; 1] {
    [Arc::new(Chat("chat"))]
}

fn env(name: &str) -> Option<String> {
    let value = match name {
        "HOME" => "/home/me",
        "KEY" => "test-key",
        "NUMBER" => "42",
        "ODD" => "a: [${KEY} #",
        _ => return None,
    };
    Some(value.to_owned())
}

fn source() -> Source {
    Source::locate(Some("/etc/claw.yaml".into()), &env)
}

fn parse(yaml: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    Config::parse(&source(), yaml.as_ref(), &platforms(), &env)
}

/// Returns the keys that the platform gets for its first account.
#[track_caller]
fn own_keys(yaml: &str) -> Value {
    parse(yaml).unwrap().accounts[0].settings.parse().unwrap()
}

/// Asserts that `yaml` has exactly these problems: each a line and a part of its message.
#[track_caller]
fn refused(yaml: impl AsRef<[u8]>, expected: &[(usize, &str)]) {
    let error = parse(yaml).unwrap_err().to_string();
    assert_eq!(error.lines().count(), expected.len(), "{error}");
    for (problem, (line, words)) in error.lines().zip(expected) {
        assert!(problem.starts_with(&format!("/etc/claw.yaml:{line}: ")), "{error}");
        assert!(problem.contains(words), "no {words:?} in {problem:?}");
    }
    assert!(!error.contains("test-key"), "{error}");
}

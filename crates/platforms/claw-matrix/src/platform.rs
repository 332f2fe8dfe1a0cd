//! The entry point, through which the gateway checks and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::{base_url, check_distinct, http};
use claw_protocol::{
    Secret,
    adapter::{
        AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
    },
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::{account::Account, api::Api, limits::MAX_CHARS, rooms::server_of};

/// The `matrix` channel. It checks the settings of Matrix accounts and opens an adapter for each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Matrix;

/// One Matrix account.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MatrixSettings")]
struct Settings {
    /// Where the homeserver's client API is, such as `https://matrix.example.com`.
    homeserver: String,
    /// The access token of the bot's account.
    access_token: Secret,
    /// Whose invitations the bot accepts: user ids, server names, or `*` for anyone's. The default is its own server.
    accept_invites_from: Option<Vec<String>>,
    /// An HTTP or SOCKS5 proxy for all calls.
    proxy: Option<Secret>,
    /// Whether an answer is shown while it is written, by editing one message.
    #[serde(default)]
    stream: bool,
}

#[async_trait]
impl Platform for Matrix {
    fn name(&self) -> &'static str {
        "matrix"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("Matrix")
            .with_guide("docs/platforms/matrix.md")
            .step("Register an account for the bot, and log in to it with Element in a private window.")
            .step("Copy the homeserver and the access token from Settings, under Help & About. Then close the window without logging out.")
            .later_step("Create a room without encryption, and invite the bot. It accepts invitations from its own server.")
            .text("homeserver", "MATRIX_HOMESERVER", "the homeserver's URL")
            .secret("access_token", "MATRIX_TOKEN", "the access token of the bot's account")
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_pairing(true).with_max_chars(MAX_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::User => IdForm::new("a person's id looks like @mei:example.com", |id| {
                server_of(id).is_some()
            }),
            _ => IdForm::new(
                "a room goes by its id, which starts with !, and not by its #address",
                |id| id.starts_with('!'),
            ),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_distinct(accounts, "access_token", "both would answer each message", |account| {
            Ok(open(account)?.api.token)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(open(account)?))
    }
}

fn open(account: &AccountSettings) -> Result<Account, SettingsError> {
    let settings: Settings = account.parse()?;
    let token = settings.access_token.expose();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(
            account.error("access_token", "access_token is empty or has a stray character in it")
        );
    }
    let is_wrong = |entry: &&String| {
        entry.is_empty()
            || entry.contains(['/', ' ', '!', '#'])
            || (entry.contains('@') && server_of(entry).is_none())
    };
    if let Some(entry) = settings.accept_invites_from.iter().flatten().find(is_wrong) {
        let why = format!(
            "`{entry}` is neither a user id such as @mei:example.com nor a server such as example.com"
        );
        return Err(account.error("accept_invites_from", why));
    }
    let api = Api {
        http: http(account, settings.proxy.as_ref())?,
        base: base_url(account, "homeserver", &settings.homeserver)?,
        token: settings.access_token,
    };
    Ok(Account {
        id: account.id().clone(),
        api,
        inviters: settings.accept_invites_from,
        streams: settings.stream,
        bot: Default::default(),
        known: Default::default(),
    })
}

//! How a platform is configured and opened.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::{Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Adapter, Login, Setup};
use crate::AccountId;

/// A kind of chat service, which the config knows as `channels.NAME`.
#[async_trait]
pub trait Platform: Send + Sync {
    /// Returns the channel's name, such as `onebot`.
    fn name(&self) -> &'static str;

    /// Returns the schema of one account's own keys, usually `Settings::json_schema(generator)`.
    ///
    /// The keys that every channel has, such as `group_policy`, are not the platform's to declare or read.
    fn schema(&self, generator: &mut SchemaGenerator) -> Schema;

    /// Returns what `claw init` and the console ask a new user in order to set up an account. By default it asks nothing.
    fn setup(&self) -> Setup {
        Setup::new(self.name())
    }

    /// Begins a login that answers the questions of the [set-up](Self::setup), if the platform [has one](Setup::has_login).
    ///
    /// `account` has only the settings that are known so far, such as a proxy. This does no I/O.
    ///
    /// # Errors
    ///
    /// Fails if one of those cannot work, or if the platform has no login.
    fn login(&self, account: &AccountSettings) -> Result<Box<dyn Login>, SettingsError> {
        Err(account
            .error("enabled", "this platform has no login; its keys are copied from its own pages"))
    }

    /// Returns the URL to enter on the platform's side, if the platform is to call `account`. It must hold no secret.
    fn address(&self, account: &AccountSettings) -> Option<String> {
        _ = account;
        None
    }

    /// Returns this platform's sentences for operators in `language`, such as `zh`.
    ///
    /// It is a JSON object from English to that language. A key may be a format string, whose blanks the translation names
    /// as `format!` does: `{"cannot listen on {}: {error}": "无法监听 {0}：{error}"}`. It covers the set-up, the descriptions
    /// in the schema, wrong settings and the states of the connection. What it lacks is shown in English.
    fn translations(&self, language: &str) -> Option<&'static str> {
        _ = language;
        None
    }

    /// Returns the defaults that differ on this platform.
    fn conventions(&self) -> Conventions {
        Conventions::default()
    }

    /// Returns what the ids of one `kind` look like for `account`, so that the config check can warn of a wrong id.
    ///
    /// By default, every id is accepted.
    fn id_form(&self, account: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        _ = (account, kind);
        None
    }

    /// Returns the names of all the tools that its adapters can bring.
    fn tool_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// Checks the settings of all enabled accounts, alone and together, without any I/O.
    ///
    /// # Errors
    ///
    /// Returns the first setting that cannot work.
    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError>;

    /// Acquires the local resources that the account needs, such as a port. It must not wait for a remote service.
    ///
    /// Nothing is received before [`Adapter::run`], and dropping the adapter releases everything. On a reload the
    /// new adapter is opened while the old one still runs; the old one is then stopped before the new one runs.
    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError>;
}

/// One account's own keys, with those that it inherits from its channel. It may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct AccountSettings {
    id: AccountId,
    values: Value,
}

/// Defaults that differ between platforms.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
#[doc(alias = "PlatformDefaults")]
pub struct Conventions {
    /// Whether `reply.quoted_lines` is on unless the config says otherwise.
    pub quoted_lines: bool,
    /// Whether `dm_policy` is `pairing` unless the config says otherwise, as it should be where strangers find bots.
    pub pairing: bool,
    /// What `reply.max_chars` is unless the config says otherwise. `None` leaves the common default.
    pub max_chars: Option<usize>,
}

/// What an id in the config names.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum IdKind {
    /// A sender.
    User,
    /// A group chat.
    Group,
    /// A private chat, which on some platforms has its person's id.
    PrivateChat,
}

/// What a platform's ids of one [`IdKind`] look like.
#[derive(Clone, Debug)]
#[doc(alias = "IdFormat")]
pub struct IdForm {
    description: &'static str,
    fits: fn(&str) -> bool,
}

/// A setting that cannot work.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{account}: {message}")]
#[non_exhaustive]
pub struct SettingsError {
    /// The account that has the setting.
    pub account: AccountId,
    /// The key that is wrong, if the problem lies in one key.
    pub key: Option<&'static str>,
    /// What is wrong and how to fix it, without any secret.
    pub message: String,
}

impl Conventions {
    /// Sets [`quoted_lines`](Self::quoted_lines).
    #[must_use]
    pub fn with_quoted_lines(self, quoted_lines: bool) -> Self {
        Self { quoted_lines, ..self }
    }

    /// Sets [`pairing`](Self::pairing).
    #[must_use]
    pub fn with_pairing(self, pairing: bool) -> Self {
        Self { pairing, ..self }
    }

    /// Sets [`max_chars`](Self::max_chars).
    #[must_use]
    pub fn with_max_chars(self, max_chars: usize) -> Self {
        Self { max_chars: Some(max_chars), ..self }
    }
}

impl IdForm {
    /// Describes the ids that `fits` accepts. `description` is a clause for the operator, such as "a user id is a
    /// number".
    pub fn new(description: &'static str, fits: fn(&str) -> bool) -> Self {
        Self { description, fits }
    }

    /// Returns the clause that tells the operator what to write.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Returns whether `id` has this form.
    pub fn fits(&self, id: &str) -> bool {
        (self.fits)(id)
    }

    /// Returns whether `id` is a positive number as a program prints it: ASCII digits, of which the first is not zero.
    pub fn is_number(id: &str) -> bool {
        !id.is_empty() && !id.starts_with('0') && id.bytes().all(|byte| byte.is_ascii_digit())
    }
}

impl AccountSettings {
    /// The settings of the account `id`, as a JSON object.
    pub fn new(id: AccountId, values: Value) -> Self {
        Self { id, values }
    }

    /// Returns the account.
    pub fn id(&self) -> &AccountId {
        &self.id
    }

    /// Reads the settings into the platform's own type.
    ///
    /// # Errors
    ///
    /// Fails if a key is missing, unknown to `T`, or of the wrong type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, SettingsError> {
        T::deserialize(&self.values).map_err(|error| SettingsError {
            account: self.id.clone(),
            key: None,
            message: error.to_string(),
        })
    }

    /// Returns an error about the setting `key`.
    pub fn error(&self, key: &'static str, message: impl ToString) -> SettingsError {
        SettingsError { account: self.id.clone(), key: Some(key), message: message.to_string() }
    }
}

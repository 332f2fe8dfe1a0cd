//! The [`Platform`] that checks the settings and opens accounts.

use std::{net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use claw_transport::{
    public::{Resolve, SystemResolver},
    ws::Listeners,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    connection::{Calls, Router, Transport},
    mentions::MemberCache,
    settings::{Endpoint, Settings, ValidSettings, check_accounts},
    typing::TypingSupport,
};

/// The `onebot` channel. Accounts that are opened by the same `OneBot` can share a listener.
pub struct OneBot {
    listeners: Listeners<Router>,
    resolver: Arc<dyn Resolve>,
}

impl OneBot {
    /// Creates a channel that resolves the hosts of outgoing images with `resolver` instead of the system's resolver.
    pub fn with_resolver(resolver: impl Resolve + 'static) -> Self {
        Self { listeners: Listeners::default(), resolver: Arc::new(resolver) }
    }

    /// Returns the addresses that accounts listen on. Where `listen` has port 0, this has the port that the system
    /// chose.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}

impl Default for OneBot {
    fn default() -> Self {
        Self::with_resolver(SystemResolver)
    }
}

#[async_trait]
impl Platform for OneBot {
    fn name(&self) -> &'static str {
        "onebot"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("QQ, through NapCat or the like")
.with_guide("docs/platforms/onebot.md")
.step("Install NapCat, and log it in to the bot's QQ account.")
.later_step("In NapCat's network settings, add a WebSocket client with the address and the token. Leave its heartbeat on.")
.later_step("Turn on `enableLocalFile2Url` in NapCat, so that it can hand over files.")
.made_up_secret(
            "access_token",
            "ONEBOT_TOKEN",
            "a token of your choice, to be set in NapCat too",
        )
    }

    fn address(&self, account: &AccountSettings) -> Option<String> {
        match ValidSettings::new(account).ok()?.endpoint {
            Endpoint::Listen { address, path } => Some(format!("ws://{address}{path}")),
            Endpoint::Dial(_) => None,
        }
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_quoted_lines(true)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::Group => {
                IdForm::new("a group goes by its number, not its name", IdForm::is_number)
            }
            _ => IdForm::new(
                "a person goes by their QQ number, not their nickname",
                IdForm::is_number,
            ),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_accounts(accounts)
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let ValidSettings { endpoint, self_id, token, http, backfill_chats, approval_emoji } =
            ValidSettings::new(account)?;
        let transport = match endpoint {
            Endpoint::Listen { address, path } => {
                let listener =
                    self.listeners.bind(address).map_err(|error| account.error("listen", error))?;
                Transport::Listen { listener, path }
            }
            Endpoint::Dial(urls) => Transport::Dial(urls),
        };
        Ok(Arc::new(Account {
            id: account.id().clone(),
            transport,
            token,
            bot: Arc::new(self_id.map(Into::into).unwrap_or_default()),
            http,
            resolver: self.resolver.clone(),
            backfill_chats,
            approval_emoji,
            calls: Calls::default(),
            members: MemberCache::new(),
            typing: TypingSupport::default(),
        }))
    }
}

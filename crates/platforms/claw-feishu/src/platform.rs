//! The [`Platform`] that checks the settings and opens accounts.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use claw_transport::ws::Listeners;
use hashlink::LruCache;
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::{Account, App},
    bots::BotRegistry,
    limits::{CACHE_CAPACITY, MAX_MESSAGE_CHARS},
    names::Names,
    settings::{Settings, ValidSettings, check_accounts},
    webhook::{Routes, Webhook},
    wiki,
};

/// The `feishu` channel. Accounts that are opened by the same `Feishu` recognise each other as bots, and can share a
/// listener.
#[derive(Default)]
pub struct Feishu {
    listeners: Listeners<Routes>,
    bots: Arc<BotRegistry>,
}

impl Feishu {
    /// Returns the addresses that webhook accounts listen on. Where `listen` has port 0, this has the port that the
    /// system chose.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}

#[async_trait]
impl Platform for Feishu {
    fn name(&self) -> &'static str {
        "feishu"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn tool_names(&self) -> &'static [&'static str] {
        &[wiki::SEARCH, wiki::READ]
    }

    fn setup(&self) -> Setup {
        Setup::new("Feishu or Lark")
.with_guide("docs/platforms/feishu.md")
.step("In Feishu's developer console, create a custom app and turn on its Bot feature.")
.step("Add the scopes `im:message`, `im:message.p2p_msg:readonly`, `im:message.group_at_msg:readonly`, `im:message:send_as_bot`, `im:resource` and `im:chat:readonly`.")
.step("Copy the App ID and the App Secret from Credentials & Basic Info.")
.later_step("Under Events & Callbacks, choose the persistent connection. Subscribe to the events `im.message.receive_v1`, `im.message.recalled_v1`, `im.message.reaction.created_v1` and `im.message.reaction.deleted_v1`, and to the callback `card.action.trigger`.")
.later_step("Publish a version of the app, and add the bot to its groups.")

            .text("app_id", "FEISHU_APP_ID", "the App ID")
            .secret("app_secret", "FEISHU_APP_SECRET", "the App Secret")
    }

    fn address(&self, account: &AccountSettings) -> Option<String> {
        let webhook = ValidSettings::new(account).ok()?.webhook?;
        Some(format!("http://{}{}", webhook.address, webhook.path))
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_max_chars(MAX_MESSAGE_CHARS)
    }

    fn id_form(&self, account: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        if kind != IdKind::User {
            return Some(IdForm::new("a chat's id starts with oc_", |id| has_prefix(id, "oc_")));
        }
        let settings: serde_json::Value = account.parse().ok()?;
        Some(match settings["sender_id"].as_str() {
            Some("union_id") => {
                IdForm::new("under sender_id: union_id a person's id starts with on_", |id| {
                    has_prefix(id, "on_")
                })
            }
            Some("user_id") => IdForm::new(
                "under sender_id: user_id a person goes by the User ID of the admin console",
                |id| {
                    has_prefix(id, "")
                        && !["ou_", "on_", "oc_", "cli_"]
                            .iter()
                            .any(|prefix| id.starts_with(prefix))
                },
            ),
            _ => IdForm::new(
                "a person goes by their open id, which starts with ou_, unless sender_id says otherwise",
                |id| has_prefix(id, "ou_"),
            ),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_accounts(accounts)
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let ValidSettings { api, webhook, id_kind, stream, wiki, platform_name } =
            ValidSettings::new(account)?;
        let webhook = match webhook {
            Some(endpoint) => {
                let bound = self.listeners.bind(endpoint.address);
                let listener = bound.map_err(|error| account.error("listen", error))?;
                Some(Webhook { listener, endpoint })
            }
            None => None,
        };
        let api = Arc::new(api);
        let tools = if wiki { wiki::tools(&api) } else { Vec::new() };
        let app = Arc::new(App {
            id: account.id().clone(),
            bot: self.bots.register(&api.app_id),
            bots: self.bots.clone(),
            api,
            id_kind,
            names: Names::new(),
            message_chats: Mutex::new(LruCache::new(CACHE_CAPACITY)),
        });
        Ok(Arc::new(Account { app, webhook, stream, tools, platform_name }))
    }
}

/// Returns whether `id` is printable ASCII without spaces, as all of Feishu's ids are, and starts with `prefix`.
fn has_prefix(id: &str, prefix: &str) -> bool {
    id.starts_with(prefix) && id.bytes().all(|byte| byte.is_ascii_graphic())
}

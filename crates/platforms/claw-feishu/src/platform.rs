//! The entry point.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_protocol::adapter::{AccountSettings, Adapter, Platform, SettingsError};
use claw_transport::ws::Listeners;
use hashlink::LruCache;
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::{Account, App},
    limits::REMEMBERED,
    names::Names,
    settings::{Checked, Settings, check_together},
    team::Team,
    webhook::{Routes, Webhook},
    wiki,
};

/// The `feishu` channel. Accounts that are opened from one value know each other as bots, and can share a listener.
#[derive(Default)]
pub struct Feishu {
    listeners: Listeners<Routes>,
    team: Arc<Team>,
}

impl Feishu {
    /// Returns the addresses that webhook accounts listen on, which tells the port where `listen` asked for 0.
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

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_together(accounts)
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let Checked { api, webhook, id_kind, stream, wiki } = Checked::new(account)?;
        let webhook = webhook
            .map(|endpoint| {
                self.listeners.bind(endpoint.address).map(|listener| Webhook { listener, endpoint })
            })
            .transpose()
            .map_err(|error| account.error("listen", error))?;
        let api = Arc::new(api);
        let tools = if wiki { wiki::tools(&api) } else { Vec::new() };
        let app = Arc::new(App {
            id: account.id().clone(),
            bot: self.team.join(&api.app_id),
            team: self.team.clone(),
            api,
            id_kind,
            names: Names::new(),
            places: Mutex::new(LruCache::new(REMEMBERED)),
        });
        Ok(Arc::new(Account { app, webhook, stream, tools }))
    }
}

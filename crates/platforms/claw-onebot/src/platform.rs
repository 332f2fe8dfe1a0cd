//! The entry point.

use std::{net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError,
};
use claw_transport::{
    public::{Resolve, SystemResolver},
    ws::Listeners,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    connection::{Calls, Doorman, Origin},
    settings::{Checked, Endpoint, Settings, check_together},
};

/// The `onebot` channel. Accounts that are opened from one value can share a listener.
pub struct OneBot {
    listeners: Listeners<Doorman>,
    resolver: Arc<dyn Resolve>,
}

impl OneBot {
    /// Looks up the hosts of outgoing images with `resolver`, and not with the system's.
    pub fn with_resolver(resolver: impl Resolve + 'static) -> Self {
        Self { listeners: Listeners::default(), resolver: Arc::new(resolver) }
    }

    /// Returns the addresses that accounts listen on, which tells the port where `listen` asked for 0.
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

    fn conventions(&self) -> Conventions {
        let mut conventions = Conventions::default();
        conventions.quoted_lines = true;
        conventions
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
        check_together(accounts)
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let Checked { endpoint, self_id, token, http, backfill_chats, gestures } =
            Checked::new(account)?;
        let origin = match endpoint {
            Endpoint::Listen { address, path } => {
                let listener =
                    self.listeners.bind(address).map_err(|error| account.error("listen", error))?;
                Origin::Listen { listener, path }
            }
            Endpoint::Dial(urls) => Origin::Dial(urls),
        };
        Ok(Arc::new(Account {
            id: account.id().clone(),
            origin,
            token,
            bot: Arc::new(self_id.map(Into::into).unwrap_or_default()),
            http,
            resolver: self.resolver.clone(),
            backfill_chats,
            gestures,
            calls: Calls::default(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::AccountId;

    use super::*;

    #[test]
    fn ids_are_told_from_names() {
        for (kind, id, expected) in [
            (IdKind::User, "200001", true),
            (IdKind::User, "小美", false),
            (IdKind::Group, "300001", true),
            (IdKind::Group, "0300001", false),
        ] {
            let account =
                AccountSettings::new(AccountId::new("onebot", "default"), Default::default());
            let form = OneBot::default().id_form(&account, kind).unwrap();
            assert_eq!(form.fits(id), expected, "{kind:?} {id}");
        }
    }
}

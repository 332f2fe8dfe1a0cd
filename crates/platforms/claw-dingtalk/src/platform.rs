//! The entry point, through which the gateway checks and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::check_distinct;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    limits::MESSAGE_CHARS,
    names::Names,
    settings::{App, Settings},
    webhook::Webhooks,
};

/// The `dingtalk` channel. It checks the settings of DingTalk accounts and opens an adapter for each.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DingTalk;

#[async_trait]
impl Platform for DingTalk {
    fn name(&self) -> &'static str {
        "dingtalk"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("DingTalk")
.with_guide("docs/platforms/dingtalk.md")
.step("In DingTalk's developer console, create an internal app and add a robot to it. Choose Stream mode for its messages.")
.step("Give the app the permission `qyapi_robot_sendmsg`, and copy its Client ID and Client Secret.")
.later_step("Publish the app, and add the robot to your groups.")

            .text("client_id", "DINGTALK_CLIENT_ID", "the Client ID")
            .secret("client_secret", "DINGTALK_SECRET", "the Client Secret")
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_max_chars(MESSAGE_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::Group => {
                IdForm::new("a group goes by its conversationId, which starts with cid", |id| {
                    id.starts_with("cid") && is_id(id)
                })
            }
            _ => IdForm::new("a person goes by their staff id, not their name", is_id),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "each would get a random share of the messages";
        check_distinct(accounts, "client_id", consequence, |account| {
            Ok(App::new(account)?.client_id)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let app = App::new(account)?;
        Ok(Arc::new(Account {
            id: account.id().clone(),
            bot: app.client_id.as_str().into(),
            webhooks: Webhooks::new(&app),
            names: Names::new(),
            api: Api::new(app),
        }))
    }
}

fn is_id(id: &str) -> bool {
    !id.starts_with('@') && id.bytes().all(|byte| byte.is_ascii_graphic())
}

//! Checks of a [`Platform`]'s settings and id forms.

use std::sync::Arc;

use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Adapter, IdKind, Platform},
};
use serde_json::Value;

/// Opens the account `default` of `platform`, which must accept the settings `keys`.
pub async fn open(platform: impl Platform, keys: Value) -> Arc<dyn Adapter> {
    platform.open(&account(&platform, keys)).await.unwrap()
}

/// Checks that `platform` accepts the settings `good`, and that its set-up asks for each of them.
///
/// With any one of `wrong` in them, it must name that key and repeat no secret. For two accounts with the same
/// settings, it must name `bot_key`.
#[track_caller]
pub fn settings(platform: impl Platform, good: &Value, wrong: &[(&str, &str)], bot_key: &str) {
    let questions = platform.setup().questions;
    for key in good.as_object().unwrap().keys() {
        assert!(questions.iter().any(|question| question.key == key), "{key} is not asked for");
    }
    let twins = [account(&platform, good.clone()), account(&platform, good.clone())];
    assert_eq!(platform.check(&twins[..1]), Ok(()));
    assert_eq!(platform.check(&twins).unwrap_err().key, Some(bot_key));
    for &(key, value) in wrong {
        let mut keys = good.clone();
        keys[key] = value.into();
        let error = platform.check(&[account(&platform, keys.clone())]).unwrap_err();
        assert_eq!(error.key, Some(key), "{error}");
        let secrets = questions.iter().filter(|question| question.is_secret);
        for secret in secrets.filter_map(|question| keys[question.key].as_str()) {
            assert!(secret.is_empty() || !error.message.contains(secret), "{error}");
        }
    }
}

/// Checks which ids `platform` accepts for an account with the settings `keys`. Each case is a kind of id, some that
/// have its form, and some that do not.
#[track_caller]
pub fn ids(platform: impl Platform, keys: Value, cases: &[(IdKind, &[&str], &[&str])]) {
    let account = account(&platform, keys);
    for &(kind, right, wrong) in cases {
        let form = platform.id_form(&account, kind).unwrap();
        for id in right.iter().chain(wrong) {
            assert_eq!(form.fits(id), right.contains(id), "{kind:?} {id}");
        }
    }
}

fn account(platform: &impl Platform, keys: Value) -> AccountSettings {
    AccountSettings::new(AccountId::new(platform.name(), "default"), keys)
}

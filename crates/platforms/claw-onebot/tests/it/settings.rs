//! Which settings pass, and which key an error names.

use claw_onebot::OneBot;
use claw_protocol::adapter::IdKind;
use claw_protocol::adapter::Platform as _;
use claw_testkit::conformance::ids;
use serde_json::{Value, json};

use crate::harness::*;

/// Checks `accounts` together, and expects an error about `wrong_key`, or none.
#[track_caller]
fn check(accounts: &[Value], wrong_key: Option<&str>) {
    let accounts: Vec<_> = accounts
        .iter()
        .enumerate()
        .map(|(index, values)| account(&index.to_string(), values.clone()))
        .collect();
    let error = platform().check(&accounts).err();
    assert!(!format!("{error:?}").contains(TOKEN));
    assert_eq!(error.map(|error| error.key.unwrap()), wrong_key);
}

#[test]
fn ordinary_settings_pass() {
    check(&[json!({})], None);
    check(&[json!({ "listen": "localhost:6700", "path": "/", "access_token": "" })], None);
    check(&[json!({ "listen": "0.0.0.0:6700", "access_token": TOKEN })], None);
    check(
        &[json!({ "self_id": 10001 }), json!({ "self_id": "10002" }), json!({ "path": "/other" })],
        None,
    );
}

#[test]
fn a_wrong_setting_is_blamed() {
    check(&[json!({ "listen": "0.0.0.0:6700" })], Some("listen"));
    check(&[json!({ "listen": "[::]:6700", "access_token": "" })], Some("listen"));
    check(&[json!({ "listen": "6700" })], Some("listen"));
    check(&[json!({ "path": "ws" })], Some("path"));
    check(&[json!({ "self_id": "me" })], Some("self_id"));
    check(&[json!({ "access_token": "test-key\n" })], Some("access_token"));
    check(&[json!({ "url": "http://example.com/?access_token=test-key" })], Some("url"));
    check(&[json!({ "url": "ws://example.com/api" })], Some("url"));
    check(&[json!({ "url": "ws://example.com", "listen": "127.0.0.1:6700" })], Some("url"));
    check(&[json!({ "proxy": "user:test-key@example.com" })], Some("proxy"));
    check(&[json!({ "backfill_chats": 5000 })], Some("backfill_chats"));
}

#[test]
fn no_connection_may_belong_to_two_accounts() {
    check(&[json!({ "self_id": 10001 }), json!({})], Some("self_id"));
    check(
        &[json!({ "self_id": 10001 }), json!({ "self_id": 10001, "path": "/other" })],
        Some("self_id"),
    );
    check(
        &[json!({ "url": "ws://example.com" }), json!({ "url": "ws://example.com" })],
        Some("url"),
    );
}

#[test]
fn the_schema_marks_the_secrets() {
    let schema = platform().schema(&mut Default::default()).to_value();
    for key in ["access_token", "proxy"] {
        assert_eq!(schema["properties"][key]["writeOnly"], true, "{schema}");
    }
}

#[test]
fn ids_are_told_from_names() {
    ids(
        OneBot::default(),
        json!({}),
        &[(IdKind::User, &["200001"], &["小美"]), (IdKind::Group, &["300001"], &["0300001"])],
    );
}

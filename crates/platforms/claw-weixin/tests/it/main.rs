//! The adapter against the stand-in.

mod conformance;
mod login;
mod messages;

use claw_protocol::adapter::IdKind;
use claw_testkit::conformance::{ids, settings};
use claw_weixin::{Weixin, stand_in::OWNER};
use serde_json::json;

#[test]
fn a_setting_that_cannot_work_is_named() {
    let wrong = [
        ("token", "test key"),
        ("api_base", "example.com"),
        ("media_base", "x"),
        ("client_version", "2.4"),
        ("proxy", "x"),
    ];
    settings(Weixin::default(), &json!({ "token": "test-key" }), &wrong, "token");
    ids(
        Weixin::default(),
        json!({}),
        &[(IdKind::User, &[OWNER], &["mei", "@mei"]), (IdKind::Group, &[], &["any"])],
    );
}

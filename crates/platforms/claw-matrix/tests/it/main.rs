//! The adapter against the stand-in.

mod conformance;
mod rooms;

use claw_matrix::Matrix;
use claw_protocol::adapter::IdKind;
use claw_testkit::conformance::{ids, settings};
use serde_json::json;

const MEI: &str = "@mei:example.com";

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "homeserver": "https://example.com", "access_token": "test-key" });
    settings(
        Matrix::default(),
        &good,
        &[("homeserver", "example.com"), ("access_token", "test key"), ("proxy", "x")],
        "access_token",
    );
    let rooms: (_, &[&str], &[&str]) =
        (IdKind::Group, &["!a:example.com", "!withoutServer"], &["#team:example.com"]);
    ids(Matrix::default(), good, &[(IdKind::User, &[MEI], &["@mei", "mei:example.com"]), rooms]);
}

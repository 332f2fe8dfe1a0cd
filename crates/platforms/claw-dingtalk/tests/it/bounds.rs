//! What happens past each limit.

use claw_dingtalk::stand_in::GROUP;
use claw_protocol::Chat;
use claw_testkit::conformance;
use serde_json::json;

use crate::{
    APP,
    limits::{CALL_TIMEOUT, FRAME_BYTES},
    open,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let at = async |url: &str| {
        open(json!({ "client_id": APP, "client_secret": "test-key", "api_base": url })).await
    };
    conformance::calls(at, &Chat::group(GROUP), CALL_TIMEOUT, FRAME_BYTES as u64).await;
}

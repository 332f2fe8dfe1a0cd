//! Runs the command in its arguments against the stand-in, and succeeds once that has answered in every way.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_protocol::Chat;
use claw_qqbot::stand_in::{APP_ID, APP_SECRET, Post, StandIn};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start().await?;
    let settings = server.settings();
    let base = settings["api_base"].as_str().unwrap_or_default();
    let token_url = format!("{base}/app/getAppAccessToken");
    let variables = [
        ("QQ_API_BASE", base),
        ("QQ_TOKEN_URL", &token_url),
        ("QQ_PORTAL_HOST", "127.0.0.1"),
        ("QQ_APP_ID", APP_ID),
        ("QQ_APP_SECRET", APP_SECRET),
    ];
    let exchange = async {
        server.connected().await;
        server.say(&Chat::group("GROUP0001"), "MEI0001", json!({ "content": " ask" }));
        server.until(|seen| seen.posts.iter().any(|post| !post.buttons().is_empty())).await;
        server.seen().posts.iter().for_each(|post| server.press(post, "MEI0001", 0));
        server.until(|seen| !seen.answered_presses.is_empty() && seen.heartbeats > 0).await;

        server.close(Some(4009));
        server.say(&Chat::private("MEI0001"), "MEI0001", json!({ "content": "upload" }));
        let has_file =
            |post: &Post| post.attachment.as_ref().is_some_and(|(_, bytes)| bytes.len() == 5 << 20);
        server.until(|seen| seen.resumes.len() == 1 && seen.posts.iter().any(has_file)).await;
    };
    check_client(&variables, exchange).await?;
    println!(
        "the client identified, replied with buttons, answered a press, resumed and uploaded in parts"
    );
    Ok(())
}

//! Runs the command in its arguments against the stand-in, and succeeds once that has echoed a file in every way.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_protocol::Chat;
use claw_wecom::stand_in::StandIn;
use serde_json::json;

const TEXT: &str = "hello media";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start().await?;
    server.add_bot("test-bot", "test-key", "Claw");
    let variables =
        [("WECOM_URL", &*server.url()), ("WECOM_BOT_ID", "test-bot"), ("WECOM_SECRET", "test-key")];
    let exchange = async {
        let file =
            json!({ "msgtype": "file", "file": server.host_named("周报 1.txt", TEXT.as_bytes()) });
        server.send("test-bot", &Chat::private("test-user"), "test-user", file).await;
        server.post(|post| post.text == TEXT && post.body["stream"]["finish"] == true).await;
        server.post(|post| post.text == TEXT && !post.is_reply).await;
        server.post(|post| post.attachment.as_deref() == Some(TEXT.as_bytes())).await;
        server.pinged().await;
    };
    check_client(&variables, exchange).await?;
    println!("the client subscribed, pinged, decrypted, streamed, sent proactively and uploaded");
    Ok(())
}

//! Checks the stand-in against another client: `slack_stand_in COMMAND...` must acknowledge one message, answer
//! `pong` in its thread, react with `eyes`, and reconnect when asked to.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_slack::stand_in::{BOT, CHANNEL, StandIn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    let keys = server.settings(BOT);
    let value = |key: &str| keys[key].as_str().unwrap_or_default();
    let variables = [
        ("SLACK_API_BASE", value("api_base")),
        ("SLACK_APP_TOKEN", value("app_token")),
        ("SLACK_BOT_TOKEN", value("bot_token")),
    ];
    let exchange = async {
        let ts = server.deliver(BOT, &server.write(CHANNEL, None, "ping")).await;
        server.acknowledged(&ts).await;
        server.post(|post| post.text == "pong" && post.thread.as_ref() == Some(&ts)).await;
        server.reacted(&ts, "eyes").await;
        server.push_raw(BOT, r#"{"type":"disconnect","reason":"refresh_requested"}"#.into()).await;
        server.connections(2).await;
    };
    check_client(&variables, exchange).await?;
    println!("slack: the client connected, acknowledged, answered, reacted and reconnected");
    Ok(())
}

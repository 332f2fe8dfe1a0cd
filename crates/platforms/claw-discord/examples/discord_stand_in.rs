//! Checks the stand-in against another client: `discord_stand_in COMMAND...` must resume, and answer `pong`.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_discord::stand_in::{PRIVATE, StandIn, token};

const BOT: &str = "100000000000010001";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    let variables = [
        ("DISCORD_API_BASE", &*server.url()),
        ("DISCORD_GATEWAY", &server.gateway_url()),
        ("DISCORD_BOT_TOKEN", &token(BOT)),
    ];
    let exchange = async {
        server.greetings(BOT, 1).await;
        server.push_raw(BOT, r#"{"op":7,"d":null}"#);
        server.deliver(&server.message(PRIVATE, "ping"));
        server.post(|post| post.text == "pong").await;
        server.greetings(BOT, 2).await[1]["op"] == 6
    };
    if !check_client(&variables, exchange).await? {
        return Err("the client did not resume its session".into());
    }
    println!("discord: the client connected, resumed and answered");
    Ok(())
}

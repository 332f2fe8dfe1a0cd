//! Checks the stand-in against another client: `discord_stand_in COMMAND...` must resume, and answer `pong`.

use std::{env, error::Error, process::Command, time::Duration};

use claw_discord::stand_in::{PRIVATE, StandIn, token};

const BOT: &str = "100000000000010001";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    let mut client =
        Command::new(env::args_os().nth(1).ok_or("usage: discord_stand_in COMMAND...")?)
            .args(env::args_os().skip(2))
            .env("DISCORD_API_BASE", server.url())
            .env("DISCORD_GATEWAY", server.gateway_url())
            .env("DISCORD_BOT_TOKEN", token(BOT))
            .spawn()?;
    let exchange = async {
        server.greetings(BOT, 1).await;
        server.push_raw(BOT, r#"{"op":7,"d":null}"#);
        server.deliver(&server.message(PRIVATE, "ping"));
        server.post(|post| post.text == "pong").await;
        server.greetings(BOT, 2).await[1]["op"] == 6
    };
    let outcome = tokio::time::timeout(Duration::from_secs(30), exchange).await;
    client.kill()?;
    client.wait()?;
    if outcome != Ok(true) {
        return Err("the client did not resume and answer within 30 s".into());
    }
    println!("discord: the client connected, resumed and answered");
    Ok(())
}

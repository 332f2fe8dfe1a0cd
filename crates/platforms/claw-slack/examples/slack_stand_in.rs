//! Checks the stand-in against another client: `slack_stand_in COMMAND...` must acknowledge one message, answer
//! `pong` in its thread, react with `eyes`, and reconnect when asked to.

use std::{env, error::Error, process::Command, time::Duration};

use claw_slack::stand_in::{BOT, CHANNEL, StandIn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    let keys = server.settings(BOT);
    let variable = |key: &str| {
        (format!("SLACK_{}", key.to_uppercase()), keys[key].as_str().unwrap_or_default())
    };
    let mut client = Command::new(env::args_os().nth(1).ok_or("usage: slack_stand_in COMMAND...")?)
        .args(env::args_os().skip(2))
        .envs(["api_base", "app_token", "bot_token"].map(variable))
        .spawn()?;
    let exchange = async {
        let ts = server.deliver(BOT, &server.write(CHANNEL, None, "ping")).await;
        server.acknowledged(&ts).await;
        server.post(|post| post.text == "pong" && post.thread.as_ref() == Some(&ts)).await;
        server.reacted(&ts, "eyes").await;
        server.push_raw(BOT, r#"{"type":"disconnect","reason":"refresh_requested"}"#.into()).await;
        server.connections(2).await;
    };
    let outcome = tokio::time::timeout(Duration::from_secs(30), exchange).await;
    client.kill()?;
    client.wait()?;
    outcome.map_err(|_| "the client did not acknowledge, answer and reconnect within 30 s")?;
    println!("slack: the client connected, acknowledged, answered, reacted and reconnected");
    Ok(())
}

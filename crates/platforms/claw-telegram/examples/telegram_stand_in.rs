//! Checks the stand-in against another client: `telegram_stand_in COMMAND...` must confirm one update and answer `pong`.

use std::{env, error::Error, process::Command, time::Duration};

use claw_telegram::stand_in::{Fault, GROUP, SECRET, StandIn};

const BOT: i64 = 10001;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    server.fail_next("sendChatAction", Fault::RateLimit);
    server.migrate(-300002, -1000000300002);
    let mut client =
        Command::new(env::args_os().nth(1).ok_or("usage: telegram_stand_in COMMAND...")?)
            .args(env::args_os().skip(2))
            .env("TELEGRAM_API_BASE", server.url())
            .env("TELEGRAM_BOT_TOKEN", format!("{BOT}:{SECRET}"))
            .spawn()?;
    let exchange = async {
        server.polling(BOT).await;
        let mut message = server.message(GROUP, "😀 @test10001_bot ping");
        message["document"] = serde_json::json!({
            "file_id": server.add_file(b"ping".into()),
            "file_unique_id": "1",
        });
        server.confirmed(BOT, server.deliver(BOT, "message", &message)).await;
        server.post(|post| post.text == "pong").await;
    };
    let outcome = tokio::time::timeout(Duration::from_secs(30), exchange).await;
    client.kill()?;
    client.wait()?;
    outcome.map_err(|_| "the client did not confirm and answer within 30 s")?;
    println!("telegram: the client polled, confirmed and answered");
    Ok(())
}

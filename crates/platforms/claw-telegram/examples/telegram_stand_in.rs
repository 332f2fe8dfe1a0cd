//! Checks the stand-in against another client: `telegram_stand_in COMMAND...` must confirm one update and answer `pong`.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_telegram::stand_in::{Fault, GROUP, SECRET, StandIn};

const BOT: i64 = 10001;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[BOT]).await?;
    server.fail_next("sendChatAction", Fault::RateLimit);
    server.migrate(-300002, -1000000300002);
    let token = format!("{BOT}:{SECRET}");
    let variables = [("TELEGRAM_API_BASE", server.url()), ("TELEGRAM_BOT_TOKEN", &token)];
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
    check_client(&variables, exchange).await?;
    println!("telegram: the client polled, confirmed and answered");
    Ok(())
}

//! Checks an echo bot against Telegram's stand-in: `check_echo COMMAND...` must repeat a long text despite a rate limit.

use claw_adapter::stand_in::check_client;
use claw_telegram::stand_in::{Fault, PERSON, SECRET, StandIn};

const BOT: i64 = 10001;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let server = StandIn::start(&[BOT]).await?;
    let token = format!("{BOT}:{SECRET}");
    let variables = [("TELEGRAM_API_BASE", server.url()), ("TELEGRAM_TOKEN", &token)];
    let text = "<你好>".repeat(2500);
    server.fail_next("sendMessage", Fault::RateLimit);
    server.deliver(BOT, "message", &server.message(PERSON, &text));
    check_client(&variables, server.nth_post(3)).await?;
    assert_eq!(server.posts().into_iter().map(|post| post.text).collect::<String>(), text);
    println!("the text came back whole, in three messages");
    Ok(())
}

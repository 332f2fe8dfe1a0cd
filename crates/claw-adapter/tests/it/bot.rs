//! A bot without an agent.

use claw_adapter::{Bot, Update};
use claw_protocol::{
    Event,
    adapter::{Link, SendError},
};
use claw_telegram::{
    Telegram,
    stand_in::{Fault, PERSON, StandIn},
};

const BOT: i64 = 10001;

async fn start() -> (StandIn, Bot) {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let mut bot = Bot::start(Telegram::default(), server.settings(BOT)).await.unwrap();
    assert!(matches!(bot.next().await, Some(Update::Link(Link::Up))));
    (server, bot)
}

async fn next_message(bot: &mut Bot) -> Event {
    match bot.next().await {
        Some(Update::Message { event, .. }) => event,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_message_comes_once_and_is_acknowledged_when_it_is_taken() {
    let (server, mut bot) = start().await;
    let first = server.message(PERSON, "first");
    let updates = [&first, &first, &server.message(PERSON, "second")]
        .map(|message| server.deliver(BOT, "message", message));
    assert_eq!(next_message(&mut bot).await.message().unwrap().text(), "first");
    assert!(!server.is_confirmed(BOT, updates[2]));
    assert_eq!(next_message(&mut bot).await.message().unwrap().text(), "second");
    server.confirmed(BOT, updates[2]).await;
    bot.stop().await;
}

#[tokio::test]
async fn a_long_reply_is_split_stays_text_and_waits_out_a_rate_limit() {
    let (server, mut bot) = start().await;
    server.deliver(BOT, "message", &server.message(PERSON, "hello"));
    let event = next_message(&mut bot).await;
    let text = "**<b>你好</b>**\n".repeat(700);
    server.fail_next("sendMessage", Fault::RateLimit);
    let skip_the_wait = async {
        server.call("sendMessage", 1).await;
        // The wait begins only when the answer has arrived, so time is moved on in steps.
        while server.posts().is_empty() {
            tokio::time::pause();
            tokio::time::advance(std::time::Duration::from_millis(100)).await;
            tokio::time::resume();
            tokio::task::yield_now().await;
        }
    };
    assert_eq!(tokio::join!(bot.reply(&event, &text), skip_the_wait).0.unwrap().len(), 3);
    let posted: String = server.posts().into_iter().map(|post| post.text + "\n").collect();
    assert_eq!(posted, text);

    server.fail_next("sendMessage", Fault::LostReceipt);
    let error = bot.reply(&event, &text).await.unwrap_err();
    assert!(matches!(error.source, SendError::Unconfirmed(_)), "{error}");
    assert!(error.to_string().starts_with("part 1 of 3"), "{error}");
    assert_eq!(server.posts().len(), 4);
}

#[tokio::test]
async fn wrong_settings_and_a_refused_token_are_named() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let mut settings = server.settings(BOT);
    settings["token"] = "no colon".into();
    let error = Bot::start(Telegram::default(), settings).await.err().unwrap();
    assert_eq!(error.key, Some("token"));
    let mut bot = Bot::start(Telegram::default(), server.settings(BOT + 1)).await.unwrap();
    assert!(
        matches!(bot.next().await, Some(Update::Link(Link::Down(why))) if why.contains("token"))
    );
}

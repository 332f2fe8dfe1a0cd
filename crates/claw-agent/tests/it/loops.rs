//! The detection of loops with another bot.

use claw_protocol::{Chat, MediaKind, Quote, Segment};
use claw_testkit::Stage;

async fn start() -> Stage {
    Stage::start(|config| config.accounts[0].policy.limits.messages_per_minute = 20).await
}

fn notices(stage: &Stage) -> usize {
    stage.platform.texts().iter().filter(|text| *text != "ok").count()
}

#[tokio::test(start_paused = true)]
async fn things_that_read_alike_are_told_apart() {
    for kind in ["picture", "forward", "quote", "quoted words"] {
        let stage = start().await;
        for number in 0..15 {
            let mut message = stage.platform.message(vec![Segment::text("translate")]);
            let name = number.to_string();
            match kind {
                "picture" => {
                    message.segments = vec![stage.platform.upload(MediaKind::Image, "", vec![])];
                }
                "forward" => message.segments = vec![Segment::Forward { id: name, lines: vec![] }],
                "quote" => message.quote = Some(Quote::new(name)),
                _ => message.quote.insert(Quote::new("")).segments.push(Segment::text(name)),
            }
            let id = stage.deliver(Chat::private("mei"), "mei", message).await;
            assert_eq!(stage.outcome(id).await, "replied", "{kind} {number}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeater_is_told_once_and_a_command_does_not_lift_the_guard() {
    let stage = start().await;
    for number in 0..15 {
        let expected = if number < 10 { "replied" } else { "ignored (loop)" };
        assert_eq!(stage.outcome(stage.private("mei", "away").await).await, expected);
    }
    assert_eq!(notices(&stage), 1);
    stage.outcome(stage.private("mei", "/why").await).await;
    assert!(stage.platform.texts().last().unwrap().contains("ignored (loop)"));
    assert_eq!(stage.outcome(stage.private("mei", "away").await).await, "ignored (loop)");
    assert_eq!(stage.outcome(stage.private("mei", "back").await).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn a_paused_sender_is_told_once_and_can_still_give_commands() {
    let stage = start().await;
    for number in 0..25 {
        stage.outcome(stage.group("g", "mei", &format!("@bot {number}")).await).await;
    }
    assert_eq!(notices(&stage), 1);
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot /why").await).await, "replied");
    assert!(stage.platform.texts().last().unwrap().contains("ignored (loop)"));
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot /new").await).await, "replied");
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot more").await).await, "ignored (loop)");
}

#[tokio::test(start_paused = true)]
async fn a_bot_that_answers_everything_runs_out_of_things_to_answer() {
    let stage = Stage::start(|_| ()).await;
    stage.outcome(stage.private("other", "hello").await).await;
    let mut answered = 0;
    while let Some(text) = stage.platform.texts().get(answered) {
        stage.outcome(stage.private("other", &format!("you said {text}")).await).await;
        answered += 1;
        assert!(answered < 30, "the two are still talking");
    }
    assert_eq!(notices(&stage), 1);
}

//! A platform that refuses one segment of a part.

use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, MessageId, Segment, adapter::SendError,
};
use claw_store::{Batch, Id, Job, Outcome, Part, PartKey, Store as _};
use claw_testkit::{Assurance, Mishap, Stage};
use tokio::time::sleep;

use crate::secs;

fn refusal() -> Mishap {
    Mishap::Fails(SendError::Refused("bad segment".into()))
}

fn picture(name: &str) -> Segment {
    let source = MediaSource::Url(format!("https://example.com/{name}"));
    Segment::Media(Media::new(MediaKind::Image, name, source))
}

/// Queues an answer of two parts, of which the first has `segments`, and returns the message that it answers.
async fn answer(stage: &Stage, segments: Vec<Segment>) -> MessageId {
    let now = stage.clock.now();
    let event = stage.platform.event(Chat::group("g"), "mei", stage.platform.message(Vec::new()));
    let job = Job::new(Id::at(now - secs(9)), event);
    let mut batch = Batch::default();
    batch.accept(job.clone(), Vec::new());
    for (age, draft) in [(8, Draft::new(segments)), (7, Draft::plain("next"))] {
        let key = PartKey { id: Id::at(now - secs(age)), request: job.id };
        batch.post(Part::new(key, job.event.address.clone(), draft));
    }
    batch.conclude(job.id, Outcome::Replied.into(), Vec::new());
    stage.store.commit(batch.into()).await.unwrap();
    stage.engine.scan().await.unwrap();
    job.event.message_id().clone()
}

async fn timeline(stage: &Stage, message: &MessageId) -> String {
    stage.explain(message).await.steps.iter().map(|step| step.action.to_string() + "\n").collect()
}

#[tokio::test(start_paused = true)]
async fn the_words_keep_their_place_and_only_the_bad_picture_is_lost() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.plan([refusal(), Mishap::None, Mishap::None, refusal()]);
    let segments = vec![picture("bad"), Segment::text("look"), picture("good")];
    let message = answer(&stage, segments).await;
    assert_eq!(stage.outcome(message.clone()).await, "partial");
    assert_eq!(stage.platform.texts(), ["look", "next", "[image: good]"]);
    let timeline = timeline(&stage, &message).await;
    assert!(timeline.contains("refused (bad segment): \"[image: bad]\""), "{timeline}");
}

#[tokio::test(start_paused = true)]
async fn a_face_and_a_mention_are_given_up_after_the_pictures() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.plan([refusal(), refusal()]);
    let face = Segment::Face("9999".into());
    let segments = vec![Segment::mention("lin"), Segment::text("look"), face, picture("good")];
    let message = answer(&stage, segments).await;
    assert_eq!(stage.outcome(message.clone()).await, "partial");
    assert_eq!(stage.platform.sent()[0].draft.segments, [Segment::text("@lin look")]);
    assert_eq!(stage.platform.texts(), ["@lin look", "next", "[image: good]"]);
    assert!(timeline(&stage, &message).await.contains("without @lin, [face 9999]"));
}

#[tokio::test(start_paused = true)]
async fn an_answer_to_a_message_that_cannot_be_quoted_arrives() {
    let stage = Stage::start(|config| config.accounts[0].policy.reply_to_message = true).await;
    stage.platform.plan([refusal()]);
    let message = stage.private("mei", "hi").await;
    assert_eq!(stage.outcome(message.clone()).await, "replied");
    assert_eq!(stage.platform.sent()[0].draft.quote, None);
    assert!(timeline(&stage, &message).await.contains("without the quote"));
}

#[tokio::test(start_paused = true)]
async fn a_crash_during_the_second_try_does_not_show_the_words_twice() {
    for assurance in [Assurance::History, Assurance::Idempotency, Assurance::Neither] {
        let mut stage = Stage::start(|_| ()).await;
        stage.platform.set_assurance(assurance);
        stage.platform.plan([refusal(), Mishap::DelaysReceipt(secs(60))]);
        answer(&stage, vec![Segment::text("look"), picture("good")]).await;
        sleep(secs(30)).await;
        stage.crash(secs(1)).await;
        stage.engine.drain().await;
        assert_eq!(stage.platform.texts(), ["look", "next", "[image: good]"], "{assurance:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn when_the_words_are_refused_too_the_tries_end() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.plan(vec![refusal(); 20]);
    let segments = vec![Segment::mention("lin"), Segment::text("look"), picture("a")];
    let message = answer(&stage, segments).await;
    assert_eq!(stage.outcome(message).await, "failed (send_failed)");
    assert!(stage.platform.sent().is_empty());
}

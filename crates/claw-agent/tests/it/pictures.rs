use claw_agent::EngineConfig;
use claw_llm::Failure;
use claw_protocol::{Chat, MediaKind, MessageId, Segment};
use claw_testkit::{Asked, PNG, Reply, Stage};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{last_path, post, result_of, secs};

fn picture(stage: &Stage, name: &str) -> Segment {
    stage.platform.upload(MediaKind::Image, name, PNG.into())
}

async fn images_in_next_turns(stage: &Stage, chat: &Chat) -> Vec<usize> {
    let mut counts = Vec::new();
    for text in ["and then?", "go on", "what else?"] {
        post(stage, chat.clone(), "mei", vec![Segment::mention("bot"), Segment::text(text)]).await;
        counts.push(stage.model.last().images());
    }
    counts
}

fn with_eyes(config: &mut EngineConfig) {
    config.agents[0].settings.media.vision_model = Some("test/eyes".into());
}

fn requests_of(stage: &Stage, model: &str) -> Vec<Asked> {
    stage.model.requests().into_iter().filter(|asked| asked.model == model).collect()
}

async fn album_part(stage: &Stage, chat: &Chat, name: &str, caption: bool) -> MessageId {
    let mut segments = vec![picture(stage, name)];
    segments.extend(caption.then(|| Segment::mention("bot")));
    stage.deliver(chat.clone(), "mei", stage.platform.message(segments).with_album("7")).await
}

#[tokio::test(start_paused = true)]
async fn a_picture_stays_in_view_for_two_more_turns_and_across_a_restart() {
    let mut stage = Stage::start(|_| ()).await;
    let chat = Chat::private("mei");
    post(&stage, chat.clone(), "mei", vec![picture(&stage, "a.png")]).await;
    assert_eq!(stage.model.last().images(), 1);
    stage.crash(secs(1)).await;
    assert_eq!(images_in_next_turns(&stage, &chat).await, [1, 1, 0]);
    assert!(stage.model.last().text().contains("a.png] This picture is not in view"));
}

#[tokio::test(start_paused = true)]
async fn an_overheard_picture_is_shown_when_asked_for_and_stays_in_view_too() {
    let stage = Stage::start(|_| ()).await;
    let chat = Chat::group("g");
    post(&stage, chat.clone(), "bo", vec![picture(&stage, "error.png")]).await;
    stage.outcome(stage.group("g", "mei", "@bot hi").await).await;
    assert_eq!(stage.model.last().images(), 0);

    let arguments = json!({ "path": last_path(&stage.model.last().newest()) });
    result_of(&stage, chat.clone(), "read_attachment", arguments.clone()).await;
    assert_eq!(stage.model.last().images(), 1);
    result_of(&stage, chat.clone(), "read_attachment", arguments).await;
    assert_eq!(stage.model.last().images(), 1);
    assert_eq!(images_in_next_turns(&stage, &chat).await, [1, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn an_album_is_one_turn_wherever_its_caption_is() {
    for (chat, captioned) in
        [(Chat::private("mei"), 0), (Chat::group("g"), 0), (Chat::group("g"), 2)]
    {
        let stage = Stage::start(|_| ()).await;
        let mut ids = Vec::new();
        for number in 0..3 {
            ids.push(
                album_part(&stage, &chat, &format!("{number}.png"), number == captioned).await,
            );
            sleep(secs(1) * 4 / 5).await;
        }
        for (number, id) in ids.into_iter().enumerate() {
            assert_eq!(
                stage.outcome(id).await,
                if number == captioned { "replied" } else { "merged" }
            );
        }
        let [asked] = &stage.model.requests()[..] else { panic!("not one request") };
        assert_eq!(asked.images(), 3);
        let text = asked.newest();
        assert!(text.find("0.png") < text.find("1.png") && text.find("1.png") < text.find("2.png"));

        stage.outcome(stage.group("g", "mei", "@bot and?").await).await;
        assert!(!stage.model.last().text().contains("[overheard"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_without_vision_reads_a_description_that_is_made_once() {
    let stage = Stage::start(|config| {
        with_eyes(config);
        config.agents[0].settings.model = Some("test/blind".into());
    })
    .await;
    stage.model.script(|asked| if asked.images() > 0 { "A red bicycle." } else { "ok" });
    let chat = Chat::private("mei");
    post(&stage, chat.clone(), "mei", vec![picture(&stage, "a.png")]).await;
    images_in_next_turns(&stage, &chat).await;
    assert_eq!(requests_of(&stage, "test/eyes").len(), 1);
    for asked in requests_of(&stage, "test/blind") {
        assert!(asked.images() == 0 && asked.text().contains("\"A red bicycle.\""));
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_refuses_pictures_is_asked_again_with_a_description() {
    let stage = Stage::start(with_eyes).await;
    stage.model.script(|asked| match asked.model.as_str() {
        "test/eyes" => "A red bicycle.".into(),
        _ if asked.images() > 0 => Reply::error(Failure::Rejected, "unknown variant image_url"),
        _ if asked.newest().contains("red bicycle") => "Nice bicycle.".into(),
        _ => "I cannot see it.".into(),
    });
    for name in ["a.png", "b.png"] {
        post(&stage, Chat::private("mei"), "mei", vec![picture(&stage, name)]).await;
    }
    assert_eq!(stage.platform.texts(), ["Nice bicycle."; 2]);
    let refused = requests_of(&stage, "test/model").into_iter().filter(|asked| asked.images() > 0);
    assert_eq!(refused.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_vision_model_that_fails_costs_only_the_picture() {
    let stage = Stage::start(|config| {
        with_eyes(config);
        config.agents[0].settings.model = Some("test/blind".into());
    })
    .await;
    stage.model.script(|asked| match asked.images() {
        0 => "ok".into(),
        _ => Reply::error(Failure::Quota, "no credit"),
    });
    let id = post(&stage, Chat::private("mei"), "mei", vec![picture(&stage, "a.png")]).await;
    assert!(stage.model.last().newest().contains("describing it has failed"));
    assert!(format!("{:?}", stage.explain(&id).await).contains("no credit"));
    assert_eq!(stage.outcome(id).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn turns_wait_for_room_for_their_pictures_and_other_turns_do_not() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| Reply::from("ok").after(if asked.images() > 0 { 10 } else { 0 }));
    let mut heavy = PNG.to_vec();
    heavy.resize(1 << 20, 0);
    let began = Instant::now();
    for user in ["a", "b", "c"] {
        let upload = |_| stage.platform.upload(MediaKind::Image, "a.png", heavy.clone());
        let message = stage.platform.message((0..10).map(upload).collect());
        stage.deliver(Chat::private(user), user, message).await;
    }
    stage.model.asked(1).await;
    stage.private("mei", "only words").await;
    stage.platform.said("ok").await;
    assert!(began.elapsed() < secs(10));

    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["ok"; 4]);
    assert!(began.elapsed() >= secs(20), "all three were in flight at once");
}

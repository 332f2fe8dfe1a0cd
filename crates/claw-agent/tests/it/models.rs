//! `/model` and `/whoami`.

use claw_testkit::Stage;

use crate::{secs, steps_of};

/// Sends `text` in the group `group`, and returns the bot's newest message.
async fn reply(stage: &Stage, group: &str, user: &str, text: &str) -> String {
    stage.outcome(stage.group(group, user, &format!("@bot {text}")).await).await;
    stage.platform.texts().pop().unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_admin_switches_one_chats_model_until_it_is_reset_or_gone() {
    let mut stage =
        Stage::start(|config| config.model_names = vec!["test/big".into(), "test/small".into()])
            .await;
    stage.model.script(|asked| asked.model.clone());
    assert!(
        reply(&stage, "g", "mei", "/model").await.ends_with("test/big\ntest/model\ntest/small")
    );
    assert!(reply(&stage, "g", "mei", "/model test/big").await.starts_with("Only an admin"));
    assert!(
        reply(&stage, "g", "admin", "/model test/huge").await.starts_with("There is no such model")
    );
    assert_eq!(reply(&stage, "g", "mei", "one").await, "test/model");

    reply(&stage, "g", "admin", "/model test/big").await;
    stage.crash(secs(1)).await;
    assert_eq!(reply(&stage, "g", "mei", "two").await, "test/big");
    assert!(reply(&stage, "g", "mei", "/status").await.contains("on test/big"));
    assert_eq!(reply(&stage, "other", "mei", "three").await, "test/model");
    reply(&stage, "g", "admin", "/model default").await;
    assert_eq!(reply(&stage, "g", "mei", "four").await, "test/model");

    reply(&stage, "g", "admin", "/model test/big").await;
    stage.config.model_names.remove(0);
    stage.reload().await;
    let message = stage.group("g", "mei", "@bot five").await;
    stage.engine.drain().await;
    assert_eq!(stage.model.last().model, "test/model");
    assert!(steps_of(&stage, &message).await.contains("no longer in the config"));
}

#[tokio::test(start_paused = true)]
async fn whoami_gives_the_ids_that_the_config_takes() {
    let stage = Stage::start(|_| ()).await;
    assert_eq!(
        reply(&stage, "g", "mei", "/whoami").await,
        "Your id, for admins: mei\nThis chat, for chats: group:g\nIts address, for to: test:default:group:g"
    );
}

//! Checks the stand-in against another client: runs the command in the arguments, and expects it to answer a message.

use std::{env, error::Error, process::Command, time::Duration};

use claw_feishu::stand_in::{Say, StandIn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1);
    let tenant = StandIn::start(&["lead"]).await;
    let mut client = Command::new(arguments.next().ok_or("give the client's command")?)
        .args(arguments)
        .env("FEISHU_URL", tenant.url())
        .env("FEISHU_APP_ID", StandIn::app_id("lead"))
        .env("FEISHU_APP_SECRET", StandIn::SECRET)
        .env("no_proxy", "127.0.0.1")
        .spawn()?;
    let exchange = async {
        tenant.connected("lead").await;
        // The text is long enough that the event is split into parts in the middle of a character.
        let text = "你好".repeat(200);
        let id = tenant.say(Say::new("user", StandIn::GROUP, &text));
        tenant.acknowledged(&id).await;
        tenant.post(|post| post.parent.as_ref() == Some(&id) && post.text == text).await;
    };
    let outcome = tokio::time::timeout(Duration::from_secs(120), exchange).await;
    client.kill()?;
    client.wait()?;
    outcome.map_err(|_| "the client did not acknowledge and answer the message")?;
    println!("the client connected, acknowledged the message and answered it");
    Ok(())
}

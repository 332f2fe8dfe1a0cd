//! Checks the stand-in against another client: runs the command in the arguments, and expects it to answer a message.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_feishu::stand_in::{Say, StandIn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let tenant = StandIn::start(&["lead"]).await;
    let variables = [
        ("FEISHU_URL", tenant.url()),
        ("FEISHU_APP_ID", &StandIn::app_id("lead")),
        ("FEISHU_APP_SECRET", StandIn::SECRET),
    ];
    let exchange = async {
        tenant.connected("lead").await;
        // The text is long enough that the event is split into parts in the middle of a character.
        let text = "你好".repeat(200);
        let id = tenant.say(Say::new("user", StandIn::GROUP, &text));
        tenant.acknowledged(&id).await;
        tenant.post(|post| post.parent.as_ref() == Some(&id) && post.text == text).await;
    };
    check_client(&variables, exchange).await?;
    println!("the client connected, acknowledged the message and answered it");
    Ok(())
}

//! Runs the command in its arguments against the stand-in, and succeeds once that has echoed a file in every way.

use std::{error::Error, time::Duration};

use claw_protocol::Chat;
use claw_wecom::stand_in::StandIn;
use serde_json::json;
use tokio::process::Command;

const TEXT: &str = "hello media";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut words = std::env::args_os().skip(1);
    let program = words.next().ok_or("give the client's command as arguments")?;
    let server = StandIn::start().await?;
    server.add_bot("test-bot", "test-key", "Claw");
    let mut client = Command::new(program)
        .args(words)
        .envs([
            ("WECOM_URL", server.url().as_str()),
            ("WECOM_BOT_ID", "test-bot"),
            ("WECOM_SECRET", "test-key"),
        ])
        .kill_on_drop(true)
        .spawn()?;
    let exchange = async {
        let file =
            json!({ "msgtype": "file", "file": server.host_named("周报 1.txt", TEXT.as_bytes()) });
        server.send("test-bot", &Chat::private("test-user"), "test-user", file).await;
        server.post(|post| post.text == TEXT && post.body["stream"]["finish"] == true).await;
        server.post(|post| post.text == TEXT && !post.is_reply).await;
        server.post(|post| post.attachment.as_deref() == Some(TEXT.as_bytes())).await;
        server.pinged().await;
    };
    tokio::select! {
        outcome = tokio::time::timeout(Duration::from_secs(30), exchange) => outcome?,
        status = client.wait() => return Err(format!("the client ended early: {}", status?).into()),
    }
    println!("the client subscribed, pinged, decrypted, streamed, sent proactively and uploaded");
    Ok(())
}

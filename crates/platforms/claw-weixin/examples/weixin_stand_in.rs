//! Runs the command in its arguments against the stand-in, and succeeds once that has echoed a picture and its id.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_weixin::stand_in::{OWNER, StandIn, TOKEN};
use serde_json::json;

const PICTURE: &[u8] = b"\x89PNG, or near enough";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start().await?;
    let settings = server.settings();
    let setting = |key: &str| settings[key].as_str().unwrap_or_default();
    let variables = [
        ("WEIXIN_API_BASE", setting("api_base")),
        ("WEIXIN_MEDIA_BASE", setting("media_base")),
        ("WEIXIN_TOKEN", TOKEN),
    ];
    let exchange = async {
        let id = server
            .send(OWNER, json!({ "type": 2, "image_item": { "media": server.host(PICTURE) } }));
        server.until(|seen| seen.posts.iter().any(|post| post.text == id)).await;
        server
            .until(|seen| seen.posts.iter().any(|post| post.attachment.as_deref() == Some(PICTURE)))
            .await;
        server.until(|seen| seen.acknowledged == 1 && seen.typing == 1).await;
    };
    check_client(&variables, exchange).await?;
    println!("the client polled, kept an id above 2^63, typed, decrypted, uploaded and sent");
    Ok(())
}

//! Checks the stand-in against another client: `stand_in COMMAND...` must acknowledge one message and answer `pong`.

use std::error::Error;

use claw_adapter::stand_in::check_client;
use claw_dingtalk::stand_in::{SECRET, StandIn};

const APP: &str = "ding-test";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[APP]).await?;
    let variables = [
        ("DINGTALK_OPENAPI_ENDPOINT", &*server.url()),
        ("DINGTALK_CLIENT_ID", APP),
        ("DINGTALK_CLIENT_SECRET", SECRET),
    ];
    let exchange = async {
        let id = server.deliver(APP, &server.message(APP, true, "ping")).await;
        server.acknowledged(&id).await;
        server.post(|post| post.text == "pong").await;
    };
    check_client(&variables, exchange).await?;
    println!("dingtalk: the client connected, acknowledged and answered");
    Ok(())
}

//! Checks the stand-in against another client: `stand_in COMMAND...` must acknowledge one message and answer `pong`.

use std::{env, error::Error, process::Command, time::Duration};

use claw_dingtalk::stand_in::{SECRET, StandIn};

const APP: &str = "ding-test";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start(&[APP]).await?;
    let mut client = Command::new(env::args_os().nth(1).ok_or("usage: stand_in COMMAND...")?)
        .args(env::args_os().skip(2))
        .env("DINGTALK_OPENAPI_ENDPOINT", server.url())
        .env("DINGTALK_CLIENT_ID", APP)
        .env("DINGTALK_CLIENT_SECRET", SECRET)
        .spawn()?;
    let exchange = async {
        let id = server.deliver(APP, &server.message(APP, true, "ping")).await;
        server.acknowledged(&id).await;
        server.post(|post| post.text == "pong").await;
    };
    let outcome = tokio::time::timeout(Duration::from_secs(30), exchange).await;
    client.kill()?;
    client.wait()?;
    outcome.map_err(|_| "the client did not acknowledge and answer within 30 s")?;
    println!("dingtalk: the client connected, acknowledged and answered");
    Ok(())
}

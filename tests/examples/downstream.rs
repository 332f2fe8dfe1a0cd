//! A gateway of your own, with a platform of your own: `cargo run -p claw-tests --example downstream`.

use std::sync::Arc;

use claw_gateway::{
    Gateway,
    config::{Source, process_env},
    logging::{self, LogFormat, LogLevel},
};
use claw_protocol::adapter::Platform;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let platform: Arc<dyn Platform> = Arc::new(claw_example::Example);
    let gateway = Gateway::builder(Source::locate(None, &process_env))
        .platforms([platform])
        .log(logging::init(LogLevel::Info, LogFormat::Text))
        .start()
        .await?;
    tokio::signal::ctrl_c().await?;
    gateway.shutdown().await;
    Ok(())
}

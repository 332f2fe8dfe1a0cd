//! An agent with a tool of its own, and no gateway: `cargo run -p claw-agent --example embed -- provider/model`.

use std::{env, sync::Arc};

use claw_agent::{AgentConfig, AgentSettings, Conversation, EngineConfig};
use claw_protocol::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    /// What to look for
    item: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let models = claw_llm::Providers::from_env();
    let mut settings = AgentSettings::default();
    settings.model = env::args().nth(1);
    let agent = AgentConfig::new("shop", env::temp_dir().join("claw-shop"), settings);

    let stock = tool::from_fn("stock", "Look up our stock.", async |query: Query, _| {
        Ok(if query.item.contains("lamp") { "7 in stock" } else { "none in stock" })
    });
    let config = EngineConfig::new(Arc::new(models), agent).with_tool(stock);

    let store = Arc::new(claw_store::SqlStore::in_memory()?);
    let conversation = Conversation::start(store, config).await?;
    for step in conversation.say("How many lamps do we have?").await?.steps {
        println!("{}", step.action);
    }
    Ok(())
}

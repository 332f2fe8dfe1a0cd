//! Checks the stand-in against other clients: `llm_stand_in COMMAND...` must take a tool call and answer it, on both
//! Responses and Ollama's API.

use std::{env, error::Error, process::Command};

use claw_llm::{
    Api,
    stand_in::{KEY, Reply, StandIn},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start().await?;
    server.answer_with(|request| match request.follows_tool() {
        true => Reply::text(format!("It is {}.", request.newest())),
        false => Reply::text("我看看。")
            .reasoning("Look it up.")
            .and_call("weather", r#"{"city":"Oslo"}"#),
    });
    let mut client = Command::new(env::args_os().nth(1).ok_or("usage: llm_stand_in COMMAND...")?);
    client
        .args(env::args_os().skip(2))
        .env("OPENAI_BASE_URL", server.base_url(Api::Responses))
        .env("OPENAI_API_KEY", KEY)
        .env("OLLAMA_HOST", server.base_url(Api::Ollama));
    let status = tokio::task::spawn_blocking(move || client.status()).await??;

    let requests = server.requests();
    let has_answered = |api| {
        requests.iter().any(|request| {
            request.api == api && request.follows_tool() && request.refusal.is_none()
        })
    };
    if !status.success() || !has_answered(Api::Responses) || !has_answered(Api::Ollama) {
        return Err("the clients did not both answer a tool call".into());
    }
    println!(
        "llm: the clients streamed, called a tool and read its answer on Responses and Ollama"
    );
    Ok(())
}

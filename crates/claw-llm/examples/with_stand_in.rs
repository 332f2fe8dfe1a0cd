//! Runs a program with a stand-in in place of OpenAI, so that the READMEs' programs can be tried without a key.
//!
//! ```sh
//! cargo run -p claw-llm --features stand-in --example with_stand_in -- PROGRAM [ARGUMENT]...
//! ```
//!
//! The model calls the tool `stock` or `whoami` if it is offered one, and then repeats the result.

use std::{env, error::Error, process::Command};

use claw_llm::{
    Api,
    stand_in::{KEY, Received, Reply, StandIn},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = StandIn::start().await?;
    server.answer_with(answer);
    let mut program = Command::new(env::args_os().nth(1).ok_or("usage: with_stand_in PROGRAM...")?);
    program
        .args(env::args_os().skip(2))
        .env("OPENAI_BASE_URL", server.base_url(Api::OpenAi))
        .env("OPENAI_API_KEY", KEY);
    let status = tokio::task::spawn_blocking(move || program.status()).await??;
    if !status.success() {
        return Err(format!("the program failed: {status}").into());
    }
    Ok(())
}

fn answer(request: &Received) -> Reply {
    let offers = |name: &str| request.tools().contains(&name);
    if request.follows_tool() {
        Reply::text(format!("The tool says: {}", request.newest()))
    } else if offers("stock") {
        Reply::call("stock", r#"{"item":"lamp"}"#)
    } else if offers("whoami") {
        Reply::call("whoami", "{}")
    } else {
        Reply::text("No rain today.").reasoning("The sky is clear.")
    }
}

//! Asks a model one question, to try a server.
//!
//! ```sh
//! cargo run -p claw-llm --example ask -- deepseek/deepseek-flash 'Rain in Oslo?'
//! OPENAI_BASE_URL=http://127.0.0.1:8080/v1 cargo run -p claw-llm --example ask -- openai/any 'Rain in Oslo?'
//! ```

use std::{env, error::Error, process::ExitCode};

use claw_llm::{Entry, Providers, Request};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match ask().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn ask() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [model, question] = arguments.as_slice() else {
        return Err("usage: ask PROVIDER/MODEL QUESTION".into());
    };
    let chain = Providers::from_env().chain([model])?;

    let entries = [Entry::user(question)];
    let request = Request::new("Be brief.", &entries).with_max_tokens(256);
    let completion = chain
        .complete(&request, &mut |tried| {
            eprintln!("asked {} for {:.1?}", tried.model, tried.elapsed)
        })
        .await?;
    println!("{}", completion.answer.text);
    eprintln!("{:?}", completion.usage);
    Ok(())
}

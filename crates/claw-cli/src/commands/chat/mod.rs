//! `claw chat`.

mod conversation;
mod files;
mod keyboard;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use claw_gateway::{
    Endpoint, Gateway, StartError,
    logging::{self, LogFormat, LogLevel},
};

use self::conversation::Conversation;
use crate::{
    Program,
    signals::{INTERRUPTED, Signals},
};

/// How many times to look for a gateway that holds the folder but is still starting. Each try takes 0.2 s.
const TRIES: u32 = 25;
/// How long the embedded gateway gets to stop, which is enough to store a receipt. An unfinished turn resumes at the
/// next start.
const GRACE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Send this, print the reply and exit. The exit code is 1 if there is no reply
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The agent to talk to [default: the one that the config routes to]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Attach this picture, document or recording to the first message. It can be repeated
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Where to save the files that the agent sends [default: downloads in the data folder]
    #[arg(long, value_name = "DIR")]
    save_to: Option<PathBuf>,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let (endpoint, embedded) = find_or_start(program).await?;
    let talk = async {
        // The first answer may wait for a download, so the warning comes before it.
        let is_starter = embedded.is_some() && has_starter(program, args.agent.as_deref());
        let agent = args.agent.map(Into::into);
        let downloads = match args.save_to {
            Some(folder) => folder,
            None => program.context.data_dir()?.path().join("downloads"),
        };
        let mut conversation =
            Conversation::open(endpoint, agent, embedded.is_some(), downloads).await?;
        for path in &args.files {
            conversation.attach(path).await?;
        }
        if is_starter {
            conversation.warn_of_starter();
        }
        match &args.message {
            Some(text) => conversation.exchange(text).await,
            None => conversation.follow_input().await,
        }
    };
    let result = tokio::select! {
        answered = talk => answered.map(|all| if all { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        () = signals.next() => Ok(INTERRUPTED.into()),
    };
    if let Some(gateway) = embedded {
        gateway.shutdown_within(GRACE).await;
    }
    result
}

fn has_starter(program: &Program, agent: Option<&str>) -> bool {
    program.config().is_ok_and(|config| {
        crate::context::agent(&config, agent)
            .is_ok_and(|agent| agent.settings.model.as_deref() == Some(claw_gateway::starter::NAME))
    })
}

/// Returns the endpoint of the running gateway. If there is none, it starts one in this process and returns that too.
async fn find_or_start(program: &Program) -> Result<(Endpoint, Option<Gateway>)> {
    let folder = program.context.data_dir()?;
    let log = logging::init(LogLevel::Error, LogFormat::Text);
    for _ in 0..TRIES {
        if let Some(endpoint) = folder.endpoint()? {
            return Ok((endpoint, None));
        }
        match program.gateway(log.clone()).terminal_only().start().await {
            Ok(gateway) => return Ok((gateway.endpoint(), Some(gateway))),
            Err(StartError::InUse(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(StartError::InUse(folder.path().to_owned()).into())
}

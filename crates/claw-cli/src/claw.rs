//! The command line, with what a program adds to it.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::{CommandFactory as _, FromArgMatches as _, Parser, builder::PossibleValuesParser};
use claw_agent::Report;
use claw_gateway::{Extensions, StartError, config::ConfigError};
use claw_llm::Model;
use claw_protocol::{adapter::Platform, hook::Hook, tool::Tool};

use crate::{Context, Program, commands::Command, output, program::Observer};

/// The most blocking threads. SQLite needs one and PostgreSQL eight, and the others are for files and name lookups.
const BLOCKING_THREADS: usize = 12;
/// The exit code for a wrong config, which is also clap's for a wrong command line.
pub(crate) const WRONG_CONFIG: u8 = 2;

/// A gateway that puts LLM agents into chats.
#[derive(Parser)]
#[command(name = "claw", version, about)]
struct Cli {
    /// The config file [default: $CLAW_HOME/claw.yaml, else ~/.claw/claw.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

/// The whole `claw` command line, to which a program adds its own platforms, tools, hooks and models.
///
/// Every command knows what was added. A platform, tool or model replaces an earlier one of the same name.
#[must_use = "nothing happens until `run` is called"]
pub struct Claw {
    extensions: Extensions,
    observers: Vec<Observer>,
}

impl Claw {
    /// Returns the command line with the platforms that this crate's features select.
    pub fn new() -> Self {
        let extensions = Extensions::default().with_platforms(crate::platforms());
        Self { extensions, observers: Vec::new() }
    }

    /// Adds a platform, which the config then knows as `channels.NAME`.
    pub fn platform(mut self, platform: impl Platform + 'static) -> Self {
        let platforms = &mut self.extensions.platforms;
        platforms.retain(|other| other.name() != platform.name());
        platforms.push(Arc::new(platform));
        self
    }

    /// Adds a tool. Admins have it at once, and others once their preset names it.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        let tools = &mut self.extensions.tools;
        tools.retain(|other| other.spec().name != tool.spec().name);
        tools.push(Arc::new(tool));
        self
    }

    /// Adds a hook. These hooks run in order, before the config's own.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.extensions.hooks.push(Arc::new(hook));
        self
    }

    /// Adds a model, which the config then knows by its [name](Model::name). The first is the model of every agent
    /// that names none.
    pub fn model(mut self, model: impl Model + 'static) -> Self {
        let models = &mut self.extensions.models;
        models.retain(|other| other.name() != model.name());
        models.push(Arc::new(model));
        self
    }

    /// Adds a function that a running gateway tells of outcomes, model calls and bad input. It must be quick.
    pub fn observer(mut self, observer: impl Fn(&Report<'_>) + Send + Sync + 'static) -> Self {
        self.observers.push(Arc::new(observer));
        self
    }

    /// Runs the command that the process was given, and returns its exit code. It prints any error itself.
    ///
    /// It exits the process after `--help`, `--version` or a wrong command line. Documents and pictures are parsed in
    /// copies of the program, which run `main` up to this call, so do nothing before it that must happen only once.
    ///
    /// # Panics
    ///
    /// Inside a Tokio runtime, since it starts its own. Call it from a plain `main`.
    #[must_use = "return it from `main`"]
    pub fn run(self) -> ExitCode {
        claw_media::isolate_parsers();
        // This switches colours on in a Windows console, which would otherwise show the log's escape codes.
        #[cfg(windows)]
        drop(anstream::stderr());
        let matches = command_line(&self.extensions.platforms).get_matches();
        let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let context = Context::new(cli.config, self.extensions.platforms.clone());
        let program = Program { context, extensions: self.extensions, observers: self.observers };
        run_command(cli.command, &program).unwrap_or_else(|error| report(&error, &program.context))
    }
}

impl Default for Claw {
    fn default() -> Self {
        Self::new()
    }
}

/// Returns the commands and their flags, with `platforms` as the choices of `init --platform`.
pub(crate) fn command_line(platforms: &[Arc<dyn Platform>]) -> clap::Command {
    let names = ["none"].into_iter().chain(platforms.iter().map(|platform| platform.name()));
    let choices = PossibleValuesParser::new(names);
    // `mut_subcommand` and `mut_arg` would move what they change to the end of the help.
    Cli::command().mut_subcommands(|command| match command.get_name() {
        "init" => command.mut_args(|flag| match flag.get_long() {
            Some("platform") => flag.value_parser(choices.clone()),
            _ => flag,
        }),
        _ => command,
    })
}

/// Returns the name by which the program was started.
pub(crate) fn name() -> String {
    let path = env::args_os().next().unwrap_or_default();
    Path::new(&path).file_stem().map_or("claw".into(), |name| name.to_string_lossy().into_owned())
}

fn run_command(command: Command, program: &Program) -> anyhow::Result<ExitCode> {
    // A gateway mostly waits. With a single thread, no message pays the cost of waking another thread.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let result = runtime.block_on(command.run(program));
    // A name lookup cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

/// Prints `error`, and returns the exit code for it.
fn report(error: &anyhow::Error, context: &Context) -> ExitCode {
    if error.is::<ConfigError>() || matches!(error.downcast_ref(), Some(StartError::Config(_))) {
        output::warn(context.translate(error));
        return WRONG_CONFIG.into();
    }
    // A closed pipe means that a reader such as `head` has read enough, so no message is needed.
    if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        output::warn(context.translate(format_args!("error: {error:#}")));
    }
    ExitCode::FAILURE
}

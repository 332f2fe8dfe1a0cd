//! `claw login`.

use std::{io, process::ExitCode, time::Duration};

use anyhow::{Context as _, Result, bail, ensure};
use claw_gateway::{
    config::{Secrets, process_env},
    credentials,
};
use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Credentials, LoginStep, Platform},
};
use qrcode::{QrCode, render::unicode::Dense1x2};
use serde_json::{Map, Value};

use crate::{Context, Program, output};

/// The pause after a step that brings no news.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The platform, such as weixin
    platform: String,
    /// The account, if the channel has several
    #[arg(long, default_value = "default")]
    account: String,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let context = &program.context;
    let platform = context.platforms.iter().find(|platform| platform.name() == args.platform);
    let platform = platform.with_context(|| format!("there is no platform `{}`", args.platform))?;
    let account = AccountId::new(platform.name(), &args.account);
    // The config may not load yet, since it lacks just what this gets.
    let accounts = program.config().map(|config| config.accounts).unwrap_or_default();
    let settings = match accounts.into_iter().map(|it| it.settings).find(|it| *it.id() == account) {
        Some(settings) => settings,
        None => known_settings(&**platform, account.clone(), &Secrets::read(&context.source)?),
    };
    let credentials = scan(&**platform, &settings, context).await?;
    let variables = credentials::save(&context.source, &platform.setup(), &account, &credentials)?;

    let path = context.source.secrets();
    output::print(context.translate(format_args!("Wrote {}", path.path().display())))?;
    output::print(context.translate(format_args!(
        "A running gateway takes it up at once, if {account} has these keys:"
    )))?;
    for (key, variable) in variables {
        output::print(format_args!("  {key}: \"${{{variable}}}\""))?;
    }
    if let Some(owner) = credentials.owner {
        output::print(format_args!("  admins: [{}]", Value::from(owner.as_str())))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the settings of an account that no config has: those that the variables of the platform's set-up hold.
pub(super) fn known_settings(
    platform: &dyn Platform,
    account: AccountId,
    stored: &Secrets,
) -> AccountSettings {
    let value_of =
        |variable| stored.after(&process_env, variable).filter(|value| !value.trim().is_empty());
    let questions = platform.setup().questions.into_iter();
    let values: Map<_, _> = questions
        .filter_map(|it| Some((it.key.to_owned(), value_of(it.variable)?.into())))
        .collect();
    AccountSettings::new(account, values.into())
}

/// Leads through a login in the terminal.
pub(super) async fn scan(
    platform: &dyn Platform,
    settings: &AccountSettings,
    context: &Context,
) -> Result<Credentials> {
    let mut login = platform.login(settings)?;
    for step in platform.setup().steps {
        output::print(context.translate(step))?;
    }
    let mut typed: Option<String> = None;
    let mut awaited = "";
    loop {
        match login.next(typed.take().as_deref()).await? {
            LoginStep::Scan(link) => {
                // Most terminals are dark, so the squares that are drawn are the light ones.
                let code = QrCode::new(&link)?
                    .render()
                    .dark_color(Dense1x2::Light)
                    .light_color(Dense1x2::Dark)
                    .build();
                output::print(code)?;
                output::print(context.translate(format_args!("If it does not scan, open {link}")))?;
            }
            LoginStep::Wait(what) if what != awaited => {
                awaited = what;
                output::print(context.translate(what))?;
            }
            LoginStep::Wait(_) => tokio::time::sleep(PAUSE).await,
            LoginStep::Ask(what) => {
                output::print(format_args!("{}:", context.translate(what)))?;
                let line = typed.insert(String::new());
                ensure!(
                    io::stdin().read_line(line)? > 0,
                    "the login needs an answer, and the input has ended"
                );
            }
            LoginStep::Done(credentials) => return Ok(credentials),
            _ => bail!("the login has a step that this program does not know"),
        }
    }
}

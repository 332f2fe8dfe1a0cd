//! `claw why`.

mod requests;

use std::process::ExitCode;

use anyhow::Result;
use claw_store::{Action, Explanation};
use jiff::tz::TimeZone;

use crate::{Context, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id of a received or a sent message, or a request id
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// Print a JSON list, with one record for each account and chat that saw the id
    #[arg(long)]
    json: bool,
    /// Print the requests that its turn made, as the model got them
    #[arg(long)]
    request: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (store, found) = context.find(&args.id).await?;
    if args.request {
        return requests::print(&store, &found, args.json).await;
    }
    let records = claw_store::explain(&store, &args.id).await?;
    if args.json {
        output::print_json(&serde_json::to_value(records)?)?;
    } else {
        let zone = TimeZone::system();
        let timelines: Vec<_> =
            records.iter().map(|record| timeline(record, &zone, context)).collect();
        output::print(timelines.join("\n\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn timeline(record: &Explanation, zone: &TimeZone, context: &Context) -> String {
    let Explanation { request_id, message_id, account, chat, sender, text, verdict, .. } = record;
    let heading = match record.kind {
        "message" => "message".into(),
        "reaction" => "reaction on message".into(),
        kind => format!("{kind} after message"),
    };
    let mut lines = vec![
        format!("{heading} {message_id}: {verdict}"),
        format!("  request  {request_id}"),
        format!("  chat     {account}:{chat}"),
        format!("  from     {} {}", sender.id, sender.name),
        format!("  text     {text}"),
    ];
    lines.extend(record.session.iter().map(|session| format!("  session  {session}")));
    let mut day = None;
    for step in &record.steps {
        let at = step.at.to_zoned_datetime(zone.clone());
        if day.replace(at.date()) != Some(at.date()) {
            lines.push(format!("  {}", at.strftime("%Y-%m-%d (UTC%:z)")));
        }
        let node = step.node.as_ref().map(|node| format!("[{node}] ")).unwrap_or_default();
        let action = match &step.action {
            action @ Action::Note { .. } => context.translate(action),
            action => action.to_string(),
        };
        lines.push(format!("    {}  {node}{action}", at.strftime("%H:%M:%S%.3f")));
    }
    let mut text = lines.iter().map(output::one_line).collect::<Vec<_>>().join("\n");
    for related in &record.related {
        text += "\n\n    ";
        text += &timeline(related, zone, context).replace('\n', "\n    ");
    }
    text
}

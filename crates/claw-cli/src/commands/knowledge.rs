//! `claw knowledge`.

use std::{
    fs::File,
    io::Read as _,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context as _, Result, ensure};
use claw_agent::knowledge::{Folder, Hit, Library, Progress, Summary};
use claw_media::Reader;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::queries::{Queries, rounded};
use crate::{Program, context::agent, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose folders [default: the default agent]
    #[arg(long, global = true, value_name = "ID")]
    agent: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Read the files that are new or have changed, and list those that cannot be read
    Index,
    /// Search as an agent does
    Search(Queries),
    /// Print any file's text as an agent reads it, or exit 1 with the reason. It needs no config
    Show {
        /// A PDF, a file of Word, Excel or PowerPoint, a web page, or any text
        file: PathBuf,
    },
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let agent = args.agent.as_deref();
    match args.command {
        Command::Index => index(&library(program, agent).await?).await?,
        Command::Search(queries) => search(&library(program, agent).await?, &queries).await?,
        Command::Show { file } => show(&file).await.with_context(|| file.display().to_string())?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn library(program: &Program, id: Option<&str>) -> Result<Library> {
    let config = program.config()?;
    let agent = agent(&config, id)?;
    let folders = &agent.settings.knowledge;
    ensure!(
        !folders.is_empty(),
        "the agent `{}` has no folders; list them under `knowledge`",
        agent.id
    );
    let store = config.data_dir().create_store().await?;
    Ok(Library::new(Arc::new(store), folders, config.embedder(&agent.id)))
}

async fn index(library: &Library) -> Result<()> {
    for folder in library.folders() {
        let Summary { files, read, unreadable, .. } = read_files(folder).await?;
        let path = folder.path().display();
        output::print(format_args!(
            "{path}: {files} files can be searched, and {read} were read just now"
        ))?;
        for (file, why) in unreadable {
            output::print(output::one_line(format_args!("  not read: {file}: {why}")))?;
        }
        embed(folder).await?;
    }
    Ok(())
}

async fn search(library: &Library, queries: &Queries) -> Result<()> {
    for folder in library.folders() {
        if let count @ 1.. = read_files(folder).await?.unreadable.len() {
            output::warn(format_args!(
                "warning: {count} of the files cannot be read; `claw knowledge index` says which"
            ));
        }
        if let Err(error) = embed(folder).await {
            output::warn(format_args!("warning: {error:#}"));
        }
    }
    let answer = async |query: &str| {
        let found = library.search(query, queries.limit.into()).await?;
        if let Some(error) = &found.embedder_error {
            output::warn(format_args!("warning: searching by words alone, because {error}"));
        }
        print_hits(&found.hits, queries.json)
    };
    queries.for_each(answer).await
}

async fn show(path: &Path) -> Result<()> {
    let mut bytes = Vec::new();
    File::open(path)?.take(Reader::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(output::print(Reader::new().document(&name, bytes).await?)?)
}

async fn read_files(folder: &Folder) -> Result<Summary> {
    let summary = folder.index(&progress_bar("files read")?).await;
    summary.with_context(|| folder.path().display().to_string())
}

async fn embed(folder: &Folder) -> Result<()> {
    let embedded = folder.embed(&progress_bar("passages embedded")?).await;
    embedded.with_context(|| format!("some passages of {} have no vector", folder.path().display()))
}

/// Returns a function that draws progress on a terminal. The bar goes when the function is dropped.
fn progress_bar(what: &'static str) -> Result<impl Fn(Progress) + Sync> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(what)
        .with_finish(ProgressFinish::AndClear);
    Ok(move |progress: Progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    })
}

fn print_hits(hits: &[Hit], as_json: bool) -> Result<()> {
    if as_json {
        let to_json = |hit: &Hit| json!({ "file": hit.file, "place": hit.place, "text": hit.text, "score": rounded(hit.score) });
        return Ok(output::print_json_line(&hits.iter().map(to_json).collect())?);
    }
    if hits.is_empty() {
        output::print("nothing found")?;
    }
    for hit in hits {
        output::print(format_args!(
            "{:5.2}  {}\n{}\n",
            hit.score,
            output::one_line(hit.source()),
            hit.text
        ))?;
    }
    Ok(())
}

//! The project's own commands: `cargo xtask`.

mod bench;
mod cargo;
mod ci;
mod compat;
mod dist;
mod files;
mod fuzz;
mod layers;
mod leaks;
mod locales;
mod matrix;
mod order;
mod outside;
mod python;
mod release;
mod schema;
mod sdks;
mod trials;
mod web;
mod windows;

use std::{io, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::{Parser, Subcommand};

use self::cargo::Cargo;

/// The project's own commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run all that CI runs: format, clippy, tests, docs, the guards and the console.
    Ci,
    /// Check that every released API, config key, flag and route is still there. It is no part of CI.
    Compat(compat::Plan),
    /// Check that each crate uses only the crates that its layer allows, and that modules form no cycle.
    Layers {
        /// Print the order of the modules of claw-agent and claw-gateway first.
        #[arg(long)]
        order: bool,
    },
    /// Check that the Chinese catalogs match the messages in the code.
    Locales,
    /// Check every YAML example against the config schema, and that the committed schema is current.
    Schema {
        /// Update the committed schema first.
        #[arg(long)]
        write: bool,
    },
    /// Run the platforms' own SDKs against the stand-ins. It needs Python and Node, and is no part of CI.
    Sdks {
        /// The platforms to check [default: all]
        platforms: Vec<String>,
    },
    /// Try the Matrix adapter against a real Synapse. It needs Python, and is no part of CI.
    Matrix(matrix::Plan),
    /// Build and run the programs in the READMEs outside the checkout, with claw from Git. It is no part of CI.
    Outside(outside::Plan),
    /// Measure CPU, memory and tokens under several loads, or score recall and reply links. It needs Linux and Python.
    Bench(bench::Plan),
    #[command(flatten)]
    Trial(trials::Trial),
    /// Fuzz the parsers, the splitter and the renderers. It needs a C++ compiler, and is no part of CI.
    Fuzz(fuzz::Plan),
    /// List the functions that a gateway runs, for the linker to put together. It needs Linux and Valgrind.
    Order(trials::Binary),
    /// Pack the release binary for this system, as an archive and as a Python wheel, in target/dist.
    Dist,
    /// Build for Windows, and test that binary under Wine. It needs MinGW and Wine, and is no part of CI.
    Windows,
    /// Check that each crate builds alone and packages, and that the tests pass on an archive of the last commit.
    Release,
    /// Lint and type-check the Python files. It needs ruff and mypy.
    Python,
    /// Lint and type-check the console, and test it in a browser. It needs Node and Chromium.
    Web,
    /// Check that no file holds a real identifier or key.
    Leaks {
        #[command(subcommand)]
        action: Option<Leaks>,
    },
}

#[derive(Subcommand)]
enum Leaks {
    /// Ban identifiers by their hashes. They are read from standard input, one a line.
    Add,
}

fn main() -> Result<()> {
    // Read at run time, since a target folder may be shared between copies of the repository.
    let xtask = std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    let root = PathBuf::from(xtask).parent().context("xtask is outside a workspace")?.to_owned();
    let cargo = Cargo::new(&root);
    match Task::parse() {
        Task::Ci => ci::run(&root, &cargo),
        Task::Compat(plan) => report("compat", compat::check(&root, &cargo, &plan)?),
        Task::Layers { order } => {
            if order {
                layers::print_order(&root)?;
            }
            report("layers", layers::check(&root, &cargo)?)
        }
        Task::Locales => report("locales", locales::check(&root)?),
        Task::Schema { write } => {
            let claw = schema::Binary(cargo.claw()?);
            if write {
                schema::write(&root, &claw)?;
            }
            report("schema", schema::check(&root, &claw)?)
        }
        Task::Sdks { platforms } => sdks::check(&root, &cargo, &platforms),
        Task::Matrix(plan) => matrix::check(&root, &cargo, plan),
        Task::Outside(plan) => outside::check(&root, &cargo, &plan),
        Task::Bench(plan) => bench::run(&root, &cargo, &plan),
        Task::Trial(trial) => trial.run(&cargo),
        Task::Fuzz(plan) => fuzz::run_targets(&root, &cargo, &plan),
        Task::Order(binary) => order::write(&root, &cargo, &binary),
        Task::Dist => dist::pack(&root, &cargo),
        Task::Windows => windows::check(&root, &cargo),
        Task::Release => release::check(&root, &cargo),
        Task::Python => python::check(&root),
        Task::Web => web::check(&root, &cargo),
        Task::Leaks { action: None } => report("leaks", leaks::check(&root)?),
        Task::Leaks { action: Some(Leaks::Add) } => {
            leaks::add(&root, &io::read_to_string(io::stdin())?)
        }
    }
}

/// Prints what a guard found, and fails if it found anything.
fn report(guard: &str, violations: Vec<String>) -> Result<()> {
    violations.iter().for_each(|violation| eprintln!("{violation}"));
    ensure!(violations.is_empty(), "the {guard} guard failed; see docs/contributing/README.md");
    eprintln!("{guard}: ok");
    Ok(())
}

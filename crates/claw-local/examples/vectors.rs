//! Prints a vector for each line of the standard input, as JSON, and then how long that took.
//!
//! `cargo run --release -p claw-local --example vectors [FOLDER] < texts.txt`

use std::{env, error::Error, io, time::Instant};

use claw_local::{LocalEmbedder, ModelSource, default_cache_dir};
use claw_memory::{Embedder as _, Purpose};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let variable = |name: &str| env::var(name).ok();
    let embedder = LocalEmbedder::new(match env::args_os().nth(1) {
        Some(folder) => ModelSource::folder(folder),
        None => ModelSource::default_embedder(&default_cache_dir(&variable)?, &variable),
    });
    let texts = io::stdin().lines().collect::<Result<Vec<_>, _>>()?;

    let start = Instant::now();
    embedder.load().await.map_err(|error| error.to_string())?;
    let loading = start.elapsed();
    let vectors = embedder.embed(&texts, Purpose::Memory).await?;
    let embedding = start.elapsed() - loading;

    for vector in vectors {
        println!("{vector:?}");
    }
    eprintln!("loaded in {loading:.2?}; embedded {} texts in {embedding:.2?}", texts.len());
    Ok(())
}

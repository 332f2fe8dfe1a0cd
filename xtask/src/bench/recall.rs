//! Scores `claw memory search`. `docs/reference/recall.md` describes the files.

use std::{
    collections::{BTreeMap, HashSet},
    fs, iter,
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::{answer, find_files, json_lines, read_json_lines};

#[derive(Deserialize)]
struct Question {
    query: String,
    /// The ids of the memories that answer it.
    evidence: HashSet<String>,
}

#[derive(Deserialize)]
struct Hit {
    id: String,
}

/// A question, and what was found for it.
type Asked = (Question, Vec<Hit>);

/// Prints recall at 5 and at 10 for each data set. The corpora `tea-1` and `tea-2` make up the set `tea`.
pub(super) fn score(folder: &Path, claw: &Path, embeddings: Option<&str>) -> Result<()> {
    let mut sets: BTreeMap<String, Vec<Asked>> = BTreeMap::new();
    for questions in find_files(folder, "questions.jsonl")? {
        let corpus =
            questions.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let set = corpus.split('-').next().unwrap_or_default().to_owned();
        sets.entry(set).or_default().extend(ask(&questions, claw, embeddings)?);
    }
    println!("data set      questions   recall@5   recall@10");
    for (set, asked) in sets {
        println!(
            "{set:<14}{:>9}{:>11.1}{:>12.1}",
            asked.len(),
            recall_at(5, &asked),
            recall_at(10, &asked)
        );
    }
    Ok(())
}

/// Imports the memories beside `file` into an empty store, and searches it for each question in `file`.
fn ask(file: &Path, claw: &Path, embeddings: Option<&str>) -> Result<Vec<Asked>> {
    let questions: Vec<Question> = read_json_lines(file)?;
    let is_usable =
        |question: &Question| !question.evidence.is_empty() && !question.query.trim().is_empty();
    ensure!(
        !questions.is_empty() && questions.iter().all(is_usable),
        "{} must have questions, each with a query and evidence",
        file.display()
    );
    let home = tempfile::tempdir()?;
    let config = home.path().join("claw.yaml");
    let memory = embeddings.map_or(json!({}), |model| json!({ "embeddings": model }));
    let settings = json!({ "gateway": { "data_dir": home.path() }, "agents": { "defaults": { "memory": memory } } });
    fs::write(&config, settings.to_string())?;
    let command = |action: &str| {
        let mut command = Command::new(claw);
        command.args(["memory", action, "--config"]).arg(&config);
        command
    };

    answer(command("import").arg(file.with_file_name("memories.jsonl")), iter::empty())?;
    let queries = questions.iter().map(|question| question.query.replace(['\r', '\n'], " "));
    let found = json_lines(&answer(command("search").args(["--json", "--limit=10"]), queries)?)?;
    ensure!(
        found.len() == questions.len(),
        "not every question of {} was answered",
        file.display()
    );
    Ok(questions.into_iter().zip(found).collect())
}

/// Returns the share of a question's evidence that is among its first `depth` hits, on average and in percent.
fn recall_at(depth: usize, asked: &[Asked]) -> f64 {
    let share = |(question, hits): &Asked| {
        let found = hits.iter().take(depth).filter(|hit| question.evidence.contains(&hit.id));
        found.count() as f64 / question.evidence.len() as f64
    };
    100.0 * asked.iter().map(share).sum::<f64>() / asked.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_question_counts_alike_however_much_evidence_it_has() {
        let asked: Vec<Asked> = serde_json::from_value(json!([
            [{ "query": "tea", "evidence": ["a", "b"] }, [{ "id": "a" }, { "id": "x" }, { "id": "b" }]],
            [{ "query": "milk", "evidence": ["c"] }, []],
        ]))
        .unwrap();
        assert_eq!([recall_at(2, &asked), recall_at(3, &asked)], [25.0, 50.0]);
    }
}

//! `claw memory search`.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use claw_memory::{Embedder, Hit, Memory, MemoryError, Notebook, Query, Recall, Scope};
use claw_store::{SqlStore, Store as _};
use jiff::Timestamp;
use serde_json::Value;

use super::{Target, embed_all};
use crate::{
    commands::queries::{Queries, rounded},
    output::{self, print_json_line},
};

/// How long a query may take to embed. No chat is waiting, and the first query may have to download a model.
const EMBED_TIMEOUT: Duration = Duration::from_secs(600);

struct Searcher<'a> {
    args: &'a Queries,
    target: &'a Target,
    store: Arc<SqlStore>,
    recall: Recall,
    scopes: Vec<Scope>,
    embedder: Option<&'a dyn Embedder>,
}

pub(super) async fn run(args: Queries, target: &Target) -> Result<()> {
    let store = Arc::new(target.store().await?);
    let recall = Recall::new(store.clone());
    let embedder = target.embedder.as_deref();
    let mut scopes = target.read_scopes();
    scopes.extend(target.overheard_scope());
    let mut searcher = Searcher { args: &args, target, store, recall, scopes, embedder };
    searcher.prepare().await?;
    args.for_each(async |query| searcher.answer(query).await).await
}

impl Searcher<'_> {
    /// Does what a gateway does around a turn: indexes the notebooks' history, and embeds what is new.
    async fn prepare(&mut self) -> Result<()> {
        for scope in self.scopes.clone() {
            if Some(&scope) != self.target.overheard_scope().as_ref() {
                let history = Notebook::new(&self.target.agent.workspace, &scope)
                    .history(&self.target.zone)?;
                self.recall.sync(&scope, Notebook::CONVERSATION, history).await?;
            }
            if let Some(embedder) = self.embedder
                && let Err(error) = embed_all(&*self.store, &self.recall, &scope, embedder).await
            {
                self.do_without_embedder(&error);
            }
        }
        Ok(())
    }

    async fn answer(&mut self, text: &str) -> Result<()> {
        if self.store.changed_elsewhere().await? {
            self.recall.changed_elsewhere();
        }
        let mut query = Query::new(&self.scopes, text, Timestamp::now(), &self.target.zone);
        query.limit = self.args.limit.into();
        query.embedder = self.embedder;
        query.patience = EMBED_TIMEOUT;
        let found = self.recall.search(&query).await?;
        if let Some(error) = &found.embedder_error {
            self.do_without_embedder(error);
        }
        if self.args.json {
            print_json_line(&found.hits.iter().map(to_json).collect::<Result<_>>()?)?;
        } else if found.hits.is_empty() {
            output::print("nothing found")?;
        } else {
            found.hits.iter().try_for_each(|hit| output::print(self.describe(hit)))?;
        }
        Ok(())
    }

    fn do_without_embedder(&mut self, error: &MemoryError) {
        output::warn(format_args!("warning: searching by words alone, because {error}"));
        self.embedder = None;
    }

    fn describe(&self, Hit { memory, score, .. }: &Hit) -> String {
        let Memory { id, text, speaker, time, .. } = memory;
        let time = time.map(|time| {
            self.target.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M  ").to_string()
        });
        let speaker = speaker.as_ref().map(|speaker| format!("{speaker}: "));
        let time = time.unwrap_or_default();
        let speaker = speaker.unwrap_or_default();
        output::one_line(format_args!("{score:5.2}  {id}  {time}{speaker}{text}"))
    }
}

fn to_json(hit: &Hit) -> Result<Value> {
    let mut value = serde_json::to_value(&hit.memory)?;
    value["score"] = rounded(hit.score);
    Ok(value)
}

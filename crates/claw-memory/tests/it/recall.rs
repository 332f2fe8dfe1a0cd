use std::{future::pending, sync::Arc};

use async_trait::async_trait;
use claw_memory::{Embedder, Found, Memory, MemoryError, Purpose, Query, Recall, Scope};
use claw_store::{Batch, SqlStore, Store as _};
use futures::FutureExt as _;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

static ZONE: TimeZone = TimeZone::UTC;

struct Fixture {
    store: Arc<SqlStore>,
    recall: Recall,
    /// The shared scope, and a private one.
    scopes: [Scope; 2],
}

impl Fixture {
    async fn with(memories: impl IntoIterator<Item = Memory>) -> Self {
        let store = Arc::new(SqlStore::in_memory().unwrap());
        let scopes = ["main".into(), "main:onebot:default:private:200001".into()];
        let fixture = Self { recall: Recall::new(store.clone()), store, scopes };
        fixture.write(0, memories).await;
        fixture
    }

    /// Commits without telling the index.
    async fn write(&self, scope: usize, memories: impl IntoIterator<Item = Memory>) {
        let mut batch = Batch::default();
        memories.into_iter().for_each(|memory| batch.remember(self.scopes[scope].clone(), memory));
        self.store.commit(batch.into()).await.unwrap();
    }

    fn query<'a>(&'a self, text: &'a str) -> Query<'a> {
        Query::new(&self.scopes, text, days_ago(0), &ZONE)
    }

    async fn find(&self, text: &str) -> String {
        ids(&self.recall.search(&self.query(text)).await.unwrap())
    }

    async fn find_with(&self, text: &str, embedder: &dyn Embedder) -> Found {
        let mut query = self.query(text);
        query.embedder = Some(embedder);
        self.recall.search(&query).await.unwrap()
    }
}

/// Knows whether a text is about a cat. Its name may ask for a fault.
struct CatEmbedder(&'static str);

#[async_trait]
impl Embedder for CatEmbedder {
    fn name(&self) -> &str {
        self.0
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> Result<Vec<Vec<f32>>, MemoryError> {
        let vector = |text: &String| match self.0 {
            "nan" => vec![f32::NAN, 0.0],
            "empty" => vec![],
            "huge" => vec![1.0; 16_385],
            "cats" if text.contains("wide") => vec![1.0; 3],
            _ if text.contains("kitten") || text.contains('猫') => vec![1.0, 0.1],
            _ => vec![0.1, 1.0],
        };
        match self.0 {
            "slow" => pending().await,
            "down" => Err(MemoryError::Embedder("down".into())),
            "none" => Ok(Vec::new()),
            _ => Ok(texts.iter().map(vector).collect()),
        }
    }
}

fn days_ago(days: i64) -> Timestamp {
    "2024-03-13T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_hours(24 * days)
}

fn said(id: &str, speaker: &str, days: i64, text: &str) -> Memory {
    let mut memory = Memory::new(id, text);
    memory.speaker = Some(speaker.into());
    memory.time = Some(days_ago(days));
    memory.conversation = Some("chat".into());
    memory
}

fn ids(found: &Found) -> String {
    found.hits.iter().map(|hit| &*hit.memory.id).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn words_are_found_in_both_languages_and_are_never_syntax() {
    let fixture =
        Fixture::with([Memory::new("zh", "我想申请调休"), Memory::new("en", "I bought two bikes")])
            .await;
    assert_eq!(fixture.find("调休怎么办").await, "zh");
    assert_eq!(fixture.find("NOT \"buying* -bike:(").await, "en");
    assert_eq!(fixture.find("what is the 的").await, "");
    assert_eq!(fixture.find(&("x ".repeat(Query::MAX_CHARS) + "bike")).await, "");
}

#[tokio::test]
async fn an_answer_is_found_by_its_question_but_not_across_a_pause() {
    let talk = [
        said("q", "Mei", 9, "Favourite fruit?"),
        said("a", "Bo", 9, "Lychee"),
        said("later", "Bo", 8, "Hi"),
    ];
    assert_eq!(Fixture::with(talk).await.find("fruit").await, "q a");
}

#[tokio::test]
async fn a_named_speaker_or_time_comes_first() {
    let fixture = Fixture::with([
        said("old", "Mei Lin", 60, "tea 茶"),
        said("week", "小博", 7, "tea 茶"),
        said("new", "Bo", 1, "tea 茶"),
    ])
    .await;
    for (query, first) in [
        ("Mei's tea", "old"),
        ("小博的茶", "week"),
        ("tea in January", "old"),
        ("上周的茶", "week"),
    ] {
        assert!(fixture.find(query).await.starts_with(first), "{query}");
    }
    assert_eq!(fixture.find("昨天聊了什么").await, "new");
}

#[tokio::test]
async fn scopes_are_scored_as_one_and_no_other_is_read() {
    let texts = ["green tea", "black tea with milk", "coffee", "green apples and pears, green"];
    let memories = || texts.map(|text| Memory::new(text, text));
    let whole = Fixture::with(memories()).await;
    let split = Fixture::with(memories()[..1].to_vec()).await;
    split.write(1, memories()[1..].to_vec()).await;
    let search =
        async |fixture: &Fixture| fixture.recall.search(&fixture.query("green tea")).await.unwrap();
    assert_eq!(search(&whole).await, search(&split).await);

    let mut shared = split.query("green tea");
    shared.scopes = &split.scopes[..1];
    assert_eq!(ids(&split.recall.search(&shared).await.unwrap()), "green tea");
}

#[tokio::test]
async fn a_small_scope_is_small_and_free_to_search_while_all_of_it_is_excluded() {
    let fixture = Fixture::with([]).await;
    let mut query = fixture.query("tea");
    query.exclude = Some(("chat", days_ago(3)));
    fixture.recall.search(&query).await.unwrap();
    for days in [3, 2, 1, 0] {
        fixture.write(1, [said(&days.to_string(), "Mei", days, "some tea, 今天下午喝茶吧")]).await;
        fixture.recall.added_in(&fixture.scopes[1], "chat", days_ago(days));
        // Any call to the store would have to wait for its thread.
        assert_eq!(fixture.recall.search(&query).now_or_never(), Some(Ok(Found::default())));
    }
    query.exclude = Some(("chat", days_ago(2)));
    assert_eq!(ids(&fixture.recall.search(&query).await.unwrap()), "3");
    assert!(fixture.recall.bytes() < 2 * 1000, "two scopes take {} bytes", fixture.recall.bytes());
}

#[tokio::test]
async fn an_index_built_bit_by_bit_equals_one_built_at_once() {
    let fixture = Fixture::with([]).await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || format!("w{}", random.u8(..40));
    for (round, size) in [1, 1, 3, 2500, 1, 40, 2, 2, 700].into_iter().enumerate() {
        let memory =
            |n: i64| said(&format!("{round}-{n}"), &word(), n % 9, &[word(), word()].join(" "));
        fixture.write(0, (0..size).map(memory)).await;
        fixture.recall.added(&fixture.scopes[0]);
        fixture.find("w1").await;
    }
    let mut query = fixture.query("w1 w2 w3 last week");
    query.limit = usize::MAX;
    let found = fixture.recall.search(&query).await.unwrap();
    assert_eq!(found.hits.len(), Query::MAX_LIMIT);
    assert_eq!(found, Recall::new(fixture.store.clone()).search(&query).await.unwrap());
}

#[tokio::test]
async fn changes_by_another_process_are_followed_and_nothing_deleted_is_ever_returned() {
    let fixture = Fixture::with([Memory::new("a", "tea")]).await;
    let other = Recall::new(fixture.store.clone());
    let scope = &fixture.scopes[0];
    let sync = async |recall: &Recall, id| {
        recall.sync(scope, "notes", vec![Memory::new(id, "tea"); 2]).await.unwrap();
    };
    assert_eq!(fixture.find("tea").await, "a");
    sync(&fixture.recall, "b").await;
    assert_eq!(fixture.find("tea").await, "b a");
    sync(&other, "c").await;
    assert_eq!(fixture.find("tea").await, "a");
    fixture.recall.changed_elsewhere();
    let mut two = fixture.query("tea");
    two.limit = 2;
    assert_eq!(ids(&fixture.recall.search(&two).await.unwrap()), "c a");
}

#[tokio::test]
async fn indexes_stay_within_their_limit_and_come_back() {
    let mut fixture = Fixture::with([Memory::new("a", "tea")]).await;
    fixture.recall = Recall::new(fixture.store.clone()).with_max_bytes(4000);
    assert_eq!(fixture.find("tea").await, "a");
    for n in 0..100 {
        let scopes = [Scope::from(&*format!("agent{n}"))];
        let mut query = fixture.query("tea");
        query.scopes = &scopes;
        fixture.recall.search(&query).await.unwrap();
        assert!(fixture.recall.bytes() <= 4000);
    }
    assert_eq!(fixture.find("tea").await, "a");
}

#[tokio::test]
async fn meaning_finds_what_words_miss_and_a_new_model_reindexes() {
    let texts = ["rain", "我的猫", "lunch"];
    let fixture = Fixture::with(texts.map(|text| Memory::new(text, text))).await;
    for model in [CatEmbedder("one"), CatEmbedder("two"), CatEmbedder("one")] {
        assert_eq!(fixture.find_with("kitten", &model).await, Found::default());
        for expected in [3, 0] {
            assert_eq!(fixture.recall.embed_some(&fixture.scopes[0], &model).await, Ok(expected));
        }
        assert_eq!(ids(&fixture.find_with("kitten", &model).await), "我的猫");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_embedder_leaves_word_search_working_and_says_why() {
    let fixture = Fixture::with([Memory::new("a", "tea")]).await;
    fixture.recall.embed_some(&fixture.scopes[0], &CatEmbedder("cats")).await.unwrap();
    for (model, why) in [
        ("down", "down"),
        ("slow", "no answer within 2s"),
        ("nan", "not a number"),
        ("empty", "0 dimensions"),
        ("huge", "1 to 16384"),
        ("none", "0 vectors for 1"),
        ("cats", "both 2 and 3 dimensions"),
    ] {
        let found = fixture.find_with("wide tea", &CatEmbedder(model)).await;
        assert_eq!(ids(&found), "a");
        assert!(found.embedder_error.unwrap().to_string().contains(why), "{model}");
    }
}

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use claw_protocol::transcript::Answer;

use self::Step::*;
use super::*;
use crate::Model;

enum Step {
    /// Replaces the text so far.
    Write(&'static str),
    /// Replaces the reasoning so far.
    Think(&'static str),
    /// Lets the stream's reader look.
    Pause,
    Fail,
    End(&'static str),
}

/// Takes its steps one after another, across all of its tries.
struct Scripted {
    name: &'static str,
    steps: Mutex<VecDeque<Step>>,
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        self.name
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let partial = request.partial.unwrap();
        loop {
            let step = self.steps.lock().unwrap().pop_front().expect("it was asked too often");
            match step {
                Write(text) => partial.set(text.into()),
                Think(text) => partial.set_reasoning(text.into()),
                Pause => tokio::time::sleep(Duration::from_secs(1)).await,
                Fail => return Err(ModelError::new(Failure::Unavailable, self.name)),
                End(text) => return Ok(Answer::new(text, Vec::new()).into()),
            }
        }
    }
}

fn model(name: &'static str, steps: impl Into<VecDeque<Step>>) -> Arc<Scripted> {
    Arc::new(Scripted { name, steps: Mutex::new(steps.into()) })
}

fn chain<const N: usize>(models: [Arc<Scripted>; N]) -> Chain {
    Chain::new(models.map(|model| model as _).into(), Arc::default())
}

/// Returns all that a stream yields, with a bar between two items.
async fn read(chain: &Chain) -> String {
    let mut stream = chain.stream(Request::new("", &[]));
    let mut items = Vec::new();
    while let Some(item) = stream.next().await {
        items.push(match item {
            Ok(Delta::Text { text }) => text,
            Ok(Delta::Reasoning { text }) => format!("({text})"),
            Ok(Delta::Call { call }) => call.name,
            Ok(Delta::Done { .. }) => "done".into(),
            Err(error) => error.to_string(),
        });
    }
    assert!(stream.is_terminated());
    items.join("|")
}

async fn read_one(steps: impl Into<VecDeque<Step>>) -> String {
    read(&chain([model("a", steps)])).await
}

#[tokio::test(start_paused = true)]
async fn pieces_come_as_they_are_written_and_add_up() {
    let steps =
        [Think("Hm"), Pause, Write("It "), Pause, Pause, Write("It is"), Pause, End("It is dry.")];
    assert_eq!(read_one(steps).await, "(Hm)|It| is| dry.|done");
    assert_eq!(read_one([End("All at once. ")]).await, "All at once. |done");
}

#[tokio::test(start_paused = true)]
async fn a_failure_before_the_first_piece_is_retried_and_leaves_no_trace() {
    let first = model("a", [Write("Lost"), Think("Lost"), Fail, Pause, Fail]);
    let second = model("b", [Pause, Write("Dry"), Pause, End("Dry.")]);
    assert_eq!(read(&chain([first, second])).await, "Dry|.|done");
}

#[tokio::test(start_paused = true)]
async fn a_failure_after_the_first_piece_ends_the_stream_and_the_next_one_falls_back() {
    let first = model("a", [Write("It"), Pause, Write("It is"), Fail]);
    let chain = chain([first, model("b", [End("Dry.")])]);
    assert_eq!(read(&chain).await, "It| is|unavailable: a");
    assert_eq!(read(&chain).await, "Dry.|done");
    assert_eq!(read_one([Think("Hm"), Pause, Fail]).await, "(Hm)|unavailable: a");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_starts_over_repeats_nothing_and_may_not_change_its_words() {
    let same =
        [Write("It is"), Pause, Write("It"), Pause, Write("It is dry"), Pause, End("It is dry.")];
    assert_eq!(read_one(same).await, "It is| dry|.|done");
    let changed = [Write("It is"), Pause, Write("No rain"), Pause, End("No rain.")];
    let expected = "It is|unavailable: the model took back words that it had already sent";
    assert_eq!(read_one(changed).await, expected);
}

#[tokio::test(start_paused = true)]
async fn half_a_character_and_changed_white_space_are_no_contradiction() {
    assert_eq!(read_one([Write("晴\u{fffd}"), Pause, End("晴天")]).await, "晴|天|done");
    assert_eq!(read_one([Write(" A.B"), Pause, End("A.\n\nB.")]).await, " A.B|.|done");
}

#[tokio::test(start_paused = true)]
async fn the_model_runs_only_while_the_stream_is_read_and_is_dropped_with_it() {
    let model = model("a", [Write("It"), Pause, Write("It is"), Pause, End("It is dry.")]);
    let mut stream = chain([Arc::clone(&model)]).stream(Request::new("", &[]));
    assert_eq!(stream.next().await, Some(Ok(Delta::Text { text: "It".into() })));
    tokio::time::advance(Duration::from_secs(60)).await;
    assert_eq!(model.steps.lock().unwrap().len(), 3);
    drop(stream);
    assert_eq!(Arc::strong_count(&model), 1);
}

//! The pictures of a conversation. Each is in view for its own turn and the next two, as itself or as a description.
//!
//! The log holds only their paths. They are read for each request, under the budget of bytes in flight.

mod describe;
mod views;

use claw_llm::{Completion, ModelError};
use claw_media::Reader;
use claw_protocol::transcript::Entry;
use claw_store::Id;

pub(super) use self::views::Views;
use self::views::{CANNOT_SEE, View};
use super::{Turn, estimate::IMAGE_TOKENS, model_input::ModelInput};
use crate::{attachments::Derived, byte_budget::Reserved, withheld::Piece};

/// For how many turns after its own a picture stays in view.
const LATER_TURNS: usize = 2;
/// The most pictures in view. They also get no more than half of the model's window.
const MAX_IN_VIEW: usize = 10;
/// The most pictures whose descriptions are in a request. A description is cheap, so it outlasts the picture's view.
const MAX_DESCRIBED: usize = 30;
/// How many times a picture's size a request takes: the picture, its base64, and a body that grows by doubling.
const COPIES: u64 = 4;

/// A picture in the conversation.
struct Picture {
    path: String,
    /// The request in whose turn it came.
    request: Id,
    /// How many turns ago that was.
    age: usize,
}

impl<'a> Turn<'a> {
    /// Returns an answer to `input` with its pictures. If the model refuses them, it is asked with their descriptions.
    pub(super) async fn think_with_pictures(
        &mut self,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, ModelError> {
        let pictures = pictures_of(input);
        if pictures.is_empty() {
            return self.think(input).await;
        }
        // The future is boxed, because most turns have no picture and each would otherwise include its size.
        Box::pin(async {
            let was_described = self.is_described(&pictures);
            let mut completion = self.think_in_view(&pictures, input).await?;
            if !was_described && self.is_described(&pictures) {
                self.context.note("that answer was made without the pictures, so it is not used");
                let mut withheld = completion.answer.withheld;
                completion = self.think_in_view(&pictures, input).await?;
                completion.answer.withheld.append(&mut withheld);
            }
            Ok(completion)
        })
        .await
    }

    async fn think_in_view(
        &mut self,
        pictures: &[Picture],
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, ModelError> {
        let recent = pictures.iter().take_while(|picture| picture.age <= LATER_TURNS).count();
        let mut _room = None;
        if self.is_described(pictures) {
            let described = pictures.split_at(pictures.len().min(MAX_DESCRIBED)).0;
            input.views = self.describe(described, recent.min(MAX_IN_VIEW)).await;
        } else if self.models.has_vision() {
            let (views, reserved) = self.load(pictures.split_at(recent).0).await;
            input.views = views;
            _room = Some(reserved);
        } else {
            self.note_once("the model was not sent the images, since `vision` is false and media.vision_model is not set".into());
            input.views = pictures
                .iter()
                .map(|picture| picture.view(View::Words(CANNOT_SEE.into())))
                .collect();
        }
        let result = self.think(input).await;
        input.views = Views::default();
        result
    }

    /// Returns whether the vision model is to look at `pictures`, in place of the turn's own model.
    fn is_described(&self, pictures: &[Picture]) -> bool {
        let is_refused = |picture: &Picture| self.withheld.has(Piece::Images(picture.request));
        self.context.agent.config.settings.media.vision_model.is_some()
            && (!self.models.has_vision() || pictures.iter().any(is_refused))
    }

    /// Reads the first of `pictures`, as many as may be in view, once there is room for them.
    async fn load(&mut self, pictures: &[Picture]) -> (Views, Reserved<'a>) {
        let context = self.context;
        let window = self.models.window(context.agent.config.settings.context_tokens) as usize;
        let limit = (window / 2 / IMAGE_TOKENS).clamp(1, MAX_IN_VIEW);
        if pictures.len() > limit {
            self.note_once(format!(
                "only the newest {limit} pictures are in view at once, and the model is told so"
            ));
        }
        let pictures = pictures.split_at(pictures.len().min(limit)).0;
        let workspace = &context.agent.workspace;
        let mut bytes = 0;
        for picture in pictures {
            // If the file is gone, reading it says so below.
            bytes += workspace.size(Derived::Scaled.path(&picture.path)).await.unwrap_or(0);
        }
        let reserved = context.setup.bytes_in_flight.reserve(COPIES * bytes).await;
        let mut views = Vec::new();
        for picture in pictures {
            match self.read_scaled(&picture.path).await {
                Ok(image) => views.push(picture.view(View::Image(image))),
                Err(why) => self.note_once(format!("{} is not in view: {why}", picture.path)),
            }
        }
        (views.into_iter().collect(), reserved)
    }

    async fn read_scaled(&self, path: &str) -> Result<claw_media::Image, String> {
        let bytes = self.context.agent.workspace.read(Derived::Scaled.path(path)).await;
        Reader::scaled_picture(bytes.map_err(|error| error.to_string())?)
            .map_err(|error| error.to_string())
    }
}

impl Picture {
    fn view(&self, view: View) -> (String, Id, View) {
        (self.path.clone(), self.request, view)
    }
}

/// Returns each picture of the conversation once, the newest first.
fn pictures_of(input: &ModelInput<'_>) -> Vec<Picture> {
    let mut pictures = Vec::<Picture>::new();
    for (age, (request, entries)) in input.window.turns_backwards().enumerate() {
        let unanswered = if age == 0 { input.tool_pictures.as_slice() } else { &[] };
        for path in entries.iter().flat_map(paths_in).chain(unanswered).rev() {
            if pictures.iter().all(|picture| picture.path != *path) {
                pictures.push(Picture { path: path.clone(), request, age });
            }
        }
    }
    pictures
}

fn paths_in(entry: &Entry) -> &[String] {
    match entry {
        Entry::User(input) => &input.pictures,
        Entry::Assistant(answer) => &answer.tool_pictures,
        Entry::Tool(_) => &[],
    }
}

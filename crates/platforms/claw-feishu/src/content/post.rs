//! Rich text, which Feishu calls a post.

use claw_protocol::{MediaKind, Segment};
use serde_json::Value;

use super::{Reader, scalar, summary};
use crate::{list, text};

impl Reader<'_> {
    /// Reads a post. It is either `content` itself, or nested under the name of its locale.
    pub(super) fn post(&mut self, content: &Value) {
        let is_post = |post: &&Value| {
            post["content"].is_array() || post["content_v2"].is_array() || post["title"].is_string()
        };
        let locales = content.as_object().into_iter().flat_map(|locales| locales.values());
        let post = [content].into_iter().chain(locales).find(is_post).unwrap_or(content);

        self.text(text(&post["title"]).unwrap_or_default());
        // `content` and `content_v2` hold the same message, and the second keeps more of its formatting.
        let has_elements = |paragraph: &Value| list(paragraph).iter().any(Value::is_object);
        let newer = &post["content_v2"];
        let paragraphs =
            if list(newer).iter().any(has_elements) { newer } else { &post["content"] };
        for paragraph in list(paragraphs) {
            self.new_line();
            match paragraph {
                Value::Array(elements) => elements.iter().for_each(|element| self.element(element)),
                element => self.element(element),
            }
        }
        if !paragraphs.is_array() && !paragraphs.is_null() {
            self.element(paragraphs);
        }

        for file in list(post.get("files").unwrap_or(&content["files"])) {
            self.file(file);
        }
    }

    fn element(&mut self, element: &Value) {
        let field = |name: &str| text(&element[name]);
        let words = scalar(&element["text"]).or_else(|| scalar(element));
        match (field("tag").unwrap_or("text"), words.as_deref()) {
            ("text", Some(words)) => self.text(words),
            ("text" | "md", None) if element["text"] == "" => {}
            ("md", Some(markdown)) => self.markdown(markdown, true),
            ("a", words) => match (words, field("href")) {
                (Some(words), Some(link)) if words != link => {
                    self.text(&format!("[{words}]({link})"))
                }
                (Some(only), _) | (None, Some(only)) => self.text(only),
                (None, None) => self.segments.push(Segment::unreadable("link")),
            },
            ("at", _) => match field("user_id") {
                Some(id) => self.mention(id, field("user_name")),
                None => self.text(&format!("@{}", field("user_name").unwrap_or("someone"))),
            },
            ("img", _) => self.media(MediaKind::Image, "", &element["image_key"]),
            ("media", _) => self.media(MediaKind::Video, "", &element["file_key"]),
            ("audio", _) => self.media(MediaKind::Audio, "", &element["file_key"]),
            ("file", _) => self.file(element),
            ("code_block", Some(code)) => {
                let language = field("language").unwrap_or_default().to_lowercase();
                self.text(&format!("```{language}\n{}\n```", code.trim_end_matches('\n')));
            }
            ("emotion", _) => {
                self.segments.push(Segment::Face(field("emoji_type").unwrap_or_default().into()));
            }
            ("hr", _) => self.text("---"),
            (kind, Some(words)) => self.segments.push(summary::other(kind, words)),
            (kind, None) => self.segments.push(Segment::unreadable(format!("{kind:.40}"))),
        }
    }

    fn file(&mut self, file: &Value) {
        if file["is_folder"] == true {
            self.segments.push(summary::folder(file));
        } else {
            let name = text(&file["file_name"]).unwrap_or_default();
            self.media(MediaKind::File, name, &file["file_key"]);
        }
    }
}

//! Turns a model's text into segments.
//!
//! Only three harmless CQ codes take effect: a face, a mention of one person and an image. Everything else is sent as
//! it was typed.

use std::path::PathBuf;

use claw_protocol::{Media, MediaKind, MediaSource, Segment, reply::split_fences};
use claw_transport::{http, public};

use crate::wire::{
    cq::{self, Code, Piece},
    qq_number,
};

/// Turns a path into an attachment, or returns `None` if that file may not be sent.
type Attach<'a> = &'a dyn Fn(PathBuf) -> Option<MediaSource>;

pub(crate) fn compose(text: &str, attach: Attach<'_>) -> Vec<Segment> {
    if !text.contains("[CQ:") {
        return vec![Segment::text(text)];
    }
    let mut segments = Vec::new();
    let lines = split_fences(text).flat_map(|(text, is_in_code_block)| {
        text.split_inclusive('\n').map(move |line| (line, is_in_code_block))
    });
    for (line, is_in_code_block) in lines {
        for piece in cq::pieces(line) {
            let (written, segment) = match piece {
                Piece::Code(code) if is_in_code_block => (code.written, None),
                Piece::Code(code) => (code.written, allowed_segment(&code, attach)),
                Piece::Text(text) => (text, None),
            };
            match (segment, segments.last_mut()) {
                (Some(segment), _) => segments.push(segment),
                (None, Some(Segment::Text(last))) => last.push_str(written),
                (None, _) => segments.push(Segment::text(written)),
            }
        }
    }
    segments
}

/// Returns the segment for `code`, if it is one of the three that a model may use.
fn allowed_segment(code: &Code<'_>, attach: Attach<'_>) -> Option<Segment> {
    if code.has_stray_comma() {
        return None;
    }
    match code.kind {
        "face" => {
            let id: u32 = code.get("id")?.parse().ok()?;
            Some(Segment::Face(id.to_string()))
        }
        "at" => {
            let user = qq_number(&code.get("qq")?)?;
            Some(Segment::mention(user.to_string()))
        }
        "image" => {
            let file = code.get("file").or_else(|| code.get("url"))?;
            image(&file, attach).map(Segment::Media)
        }
        _ => None,
    }
}

/// Returns the image at `file`, which must be a URL that may be public, or a local file that `attach` accepts.
fn image(file: &str, attach: Attach<'_>) -> Option<Media> {
    if let Ok(url) = http::parse_url(file) {
        // A host name is resolved and checked later, when the message is sent.
        return public::may_be_public(&url)
            .then(|| Media::new(MediaKind::Image, "", MediaSource::Url(file.into())));
    }
    let path = file.strip_prefix("file://").unwrap_or(file);
    if path.contains("://") {
        return None;
    }
    let path = PathBuf::from(path);
    let name = path.file_name()?.to_string_lossy().into_owned();
    Some(Media::new(MediaKind::Image, name, attach(path)?))
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;
    use proptest::prelude::*;

    use super::*;
    use crate::wire::cq::tests::{seeded, tricky};

    fn composed(text: &str) -> Vec<Segment> {
        compose(text, &|path| {
            (path.as_os_str() == "chart.png")
                .then(|| MediaSource::File { root: "files".into(), path })
        })
    }

    #[test]
    fn three_codes_take_effect() {
        let text = "[CQ:at,qq=200001] [CQ:face,id=14]&#91;[CQ:image,file=https://example.com/a][CQ:image,file=file://chart.png]";
        assert_eq!(readable(&composed(text)), "@200001 [face 14]&#91;[image][image: chart.png]");
    }

    #[test]
    fn every_other_code_stays_as_typed() {
        for text in [
            "[CQ:at,qq=all]",
            "[CQ:at,qq=0]",
            "[CQ:at,qq=+1]",
            "[CQ:face,id=x]",
            "[CQ:reply,id=1]",
            "[CQ:image,file=other.png]",
            "[CQ:image,file=base64://AAAA]",
            "[CQ:image,file=http://127.0.0.1/a]",
            "[CQ:image,file=http://localhost/a]",
            "[CQ:image,file=https://example.com/a,b]",
            "```\n[CQ:face,id=14]\n```",
            "  ~~~~\n~~~\n```\n[CQ:face,id=14]",
        ] {
            assert_eq!(composed(text), [Segment::text(text)]);
        }
    }

    #[test]
    fn codes_count_again_after_a_fence() {
        assert_eq!(
            readable(&composed("```rs\nx\n```\n[CQ:face,id=14]")),
            "```rs\nx\n```\n[face 14]"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn text_without_an_allowed_code_is_untouched(text in tricky()) {
            prop_assert_eq!(composed(&text), [Segment::text(&text)]);
        }
    }
}

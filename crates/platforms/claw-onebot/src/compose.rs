//! From a model's text to segments. Three harmless CQ codes take effect, and all else goes out as typed.

use std::path::PathBuf;

use claw_protocol::{Media, MediaKind, MediaSource, Segment, reply::split_fences};
use claw_transport::{http, public};

use crate::wire::{
    cq::{self, Code, Piece},
    qq_number,
};

type Attach<'a> = &'a dyn Fn(PathBuf) -> Option<MediaSource>;

pub(crate) fn compose(text: &str, attach: Attach<'_>) -> Vec<Segment> {
    if !text.contains("[CQ:") {
        return vec![Segment::text(text)];
    }
    let mut segments = Vec::new();
    let lines = split_fences(text)
        .flat_map(|(text, fenced)| text.split_inclusive('\n').map(move |line| (line, fenced)));
    for (line, fenced) in lines {
        for piece in cq::pieces(line) {
            let (written, segment) = match piece {
                Piece::Code(code) => {
                    (code.written, (!fenced).then(|| allowed(&code, attach)).flatten())
                }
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

fn allowed(code: &Code<'_>, attach: Attach<'_>) -> Option<Segment> {
    match code.kind {
        _ if code.has_stray_comma() => None,
        "face" => Some(Segment::Face(code.get("id")?.parse::<u32>().ok()?.to_string())),
        "at" => Some(Segment::mention(qq_number(&code.get("qq")?)?.to_string())),
        "image" => {
            image(&code.get("file").or_else(|| code.get("url"))?, attach).map(Segment::Media)
        }
        _ => None,
    }
}

fn image(file: &str, attach: Attach<'_>) -> Option<Media> {
    if let Ok(url) = http::parse_url(file) {
        // A name is looked up when the message is sent.
        return public::may_be_public(&url)
            .then(|| Media::new(MediaKind::Image, "", MediaSource::Url(file.into())));
    }
    let path = PathBuf::from(
        Some(file.strip_prefix("file://").unwrap_or(file)).filter(|path| !path.contains("://"))?,
    );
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

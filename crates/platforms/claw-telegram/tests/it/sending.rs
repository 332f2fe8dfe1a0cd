//! Sending: formatting, long answers, previews, reactions and files.

use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, Segment,
    adapter::{Platform as _, SendError},
    reply::{ReplyRules, shape},
};
use claw_telegram::stand_in::{Fault, PERSON};

use crate::{limits::MAX_UPLOAD_BYTES, start};

fn chat() -> Chat {
    Chat::private(PERSON.to_string())
}

fn markdown(text: &str) -> Draft {
    Draft::new(vec![Segment::text(text)])
}

#[tokio::test]
async fn markdown_becomes_html() {
    let (server, adapter, _inbox) = start().await;
    for (source, html) in [
        ("# Plan\n**a** < *b*\n\nnext", "<b>Plan</b>\n\n<b>a</b> &lt; <i>b</i>\n\nnext"),
        ("1. a\n   - b\n2. c\n\n> q", "1. a\n  • b\n2. c\n\n<blockquote>q</blockquote>"),
        ("```rust\n@a\n```", "<pre><code class=\"language-rust\">@a</code></pre>"),
        ("[x](tg://user?id=200001) @tester", "x (tg://user?id=200001) <code>@tester</code>"),
        ("a@example.com https://example.com/@a", "a@example.com https://example.com/@a"),
    ] {
        adapter.send(&chat(), &markdown(source), "k").await.unwrap();
        assert_eq!(server.posts().pop().unwrap().arguments["text"], html);
    }
}

#[tokio::test]
async fn any_text_is_valid_html_and_pings_nobody() {
    let (server, adapter, _inbox) = start().await;
    let pieces = [
        "**",
        "*",
        "_",
        "~~",
        "`",
        "```",
        "\n",
        "\n\n",
        "> ",
        "- ",
        "1. ",
        "# ",
        "[",
        "![",
        "](https://example.com)",
        "](tg://user?id=1)",
        "<b>",
        "&#64;",
        "&",
        "@",
        "name",
        " ",
        "😀",
        "\\",
    ];
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..500 {
        let text: String =
            (0..14).map(|_| pieces[random.usize(..pieces.len())]).chain(["\n\nend"]).collect();
        for draft in [markdown(&text), Draft::plain(&text)] {
            let id = adapter.send(&chat(), &draft, "k").await.unwrap().unwrap();
            let post = server.posts().pop().unwrap();
            let is_right = if draft.is_literal {
                post.text == text
            } else {
                post.arguments["parse_mode"] == "HTML"
            };
            assert!(is_right && !post.pings, "{text:?} became {post:?}");
            adapter.previews(&chat()).unwrap().retract(&chat(), &id).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_long_code_block_goes_in_valid_parts_that_rejoin() {
    let (server, adapter, _inbox) = start().await;
    let code = vec!["<&😀😀😀😀😀😀😀😀"; 500].join("\n");
    let mut rules = ReplyRules::default();
    rules.max_chars = usize::MAX;
    let compose = |text: &str| adapter.compose(text, &|_| None);
    for part in
        shape(&format!("```\n{code}\n```"), &rules, adapter.capabilities().max_chars, &compose)
    {
        adapter.send(&chat(), &Draft::new(part), "k").await.unwrap();
    }
    let posts = server.posts();
    assert!(posts.iter().all(|post| post.arguments["text"].as_str().unwrap().starts_with("<pre>")));
    assert_eq!(posts.iter().map(|post| post.text.as_str()).collect::<Vec<_>>().join("\n"), code);
}

#[tokio::test]
async fn an_answer_is_cut_only_where_telegram_s_own_count_needs_it() {
    let (_server, adapter, _inbox) = start().await;
    let mut rules = ReplyRules::default();
    rules.max_chars = claw_telegram::Telegram::default().conventions().max_chars.unwrap();
    for (text, expected) in [
        ("word ".repeat(700), 1),
        ("字".repeat(3400) + &"😀".repeat(100), 1),
        ("😀".repeat(3500), 2),
        ("a".repeat(3000) + &"😀".repeat(900), 2),
    ] {
        let limit = adapter.capabilities().max_chars_of(&text);
        let parts = shape(&text, &rules, limit, &|text| adapter.compose(text, &|_| None));
        assert_eq!(parts.len(), expected);
        for part in parts {
            adapter.send(&chat(), &Draft::new(part), "k").await.unwrap();
        }
    }
}

#[tokio::test]
async fn only_refused_markup_is_sent_again() {
    let (server, adapter, _inbox) = start().await;
    server.fail_next("sendMessage", Fault::Refusal(400, "Bad Request: can't parse entities"));
    adapter.send(&chat(), &markdown("**a**"), "k").await.unwrap();
    server.fail_next("sendMessage", Fault::LostReceipt);
    assert!(matches!(
        adapter.send(&chat(), &markdown("**b**"), "k").await,
        Err(SendError::Unconfirmed(_))
    ));
    assert_eq!(server.posts().iter().map(|post| &post.text).collect::<Vec<_>>(), ["**a**", "b"]);
}

#[tokio::test]
async fn a_server_that_quotes_the_url_leaks_no_token() {
    let (server, adapter, _inbox) = start().await;
    server.fail_next(
        "sendMessage",
        Fault::Refusal(403, "no route to /bot10001%3Atest-key/sendMessage"),
    );
    let error = adapter.send(&chat(), &markdown("a"), "k").await.unwrap_err().to_string();
    assert!(error.contains("no route") && !error.contains("test-key"), "{error}");
}

#[tokio::test]
async fn a_preview_becomes_the_answer_unless_it_is_gone() {
    let (server, adapter, _inbox) = start().await;
    let previews = adapter.previews(&chat()).unwrap();
    let mut answer = markdown("one two");
    let id = previews.show(&chat(), &markdown("one"), "k").await.unwrap();
    answer.replaces = Some(id.clone());
    assert_eq!(previews.show(&chat(), &answer, "k").await.as_ref(), Ok(&id));
    assert_eq!(adapter.send(&chat(), &answer, "k").await, Ok(Some(id.clone())));
    previews.retract(&chat(), &id).await.unwrap();
    assert_ne!(adapter.send(&chat(), &answer, "k").await.unwrap(), Some(id));
    assert_eq!(server.posts().iter().map(|post| &post.text).collect::<Vec<_>>(), ["one two"]);
}

#[tokio::test]
async fn a_tick_is_a_thumb_except_where_a_button_offers_it() {
    let (server, adapter, _inbox) = start().await;
    let reactions = adapter.reactions(&chat()).unwrap();
    let mut question = markdown("Deploy?");
    question.choices = vec![Choice::new("❌", "hold")];
    let asked = adapter.send(&chat(), &question, "k").await.unwrap().unwrap();
    reactions.react(&chat(), &asked, &"❌".into()).await.unwrap();
    reactions.react(&chat(), &"900".into(), &"✅".into()).await.unwrap();
    assert_eq!(server.call("setMessageReaction", 1).await["reaction"][0]["emoji"], "👍");
    assert!(reactions.react(&chat(), &"900".into(), &"🚀".into()).await.is_err());
}

#[tokio::test]
async fn an_image_that_is_no_photo_goes_as_a_file_within_the_limit() {
    let (server, adapter, _inbox) = start().await;
    let image = |bytes: Vec<u8>| {
        Draft::new(vec![Segment::Media(Media::new(
            MediaKind::Image,
            "a.svg",
            MediaSource::Bytes(bytes.into()),
        ))])
    };
    adapter.send(&chat(), &image(b"<svg/>".into()), "k").await.unwrap();
    assert_eq!(server.posts()[0].arguments["document"], "a.svg");
    let too_large = adapter.send(&chat(), &image(vec![0; MAX_UPLOAD_BYTES + 1]), "k").await;
    assert!(matches!(too_large, Err(SendError::Refused(why)) if why.contains("at most")));
}

use super::*;

const CATALOG: &str = r#"{
    "is empty": "为空",
    "model {name}": "模型 {name}",
    "; try `{name}`": "；试试 `{name}`",
    "cannot listen on {}: {error}": "无法监听 {0}：{error}",
    "{name} has no key": "{name} 没有密钥",
    "there is no agent `{id}`": "没有智能体 `{id}`",
    "took {:.1?}, or ${{NAME}}": "用时 {0}，或 ${{NAME}}"
}"#;

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(Translator::default().with_catalog(CATALOG).translate(text), expected);
}

#[test]
fn a_message_is_translated_with_those_inside_it() {
    check("a.yaml:3: token: is empty", "a.yaml:3: token: 为空");
    check("cannot listen on [::1]:80: is empty", "无法监听 [::1]:80：为空");
    check("is empty; groq has no key\nis empty", "为空；groq 没有密钥\n为空");
    check("model a/b: is empty; try `c`", "模型 a/b: 为空；试试 `c`");
    check("took 1.5s, or ${NAME}", "用时 1.5s，或 ${NAME}");
}

#[test]
fn what_is_quoted_or_unknown_stays() {
    check("there is no agent `is empty`", "没有智能体 `is empty`");
    check("HTTP 500: try later; or not", "HTTP 500: try later; or not");
    check("model not found", "model not found");
    check("{error} has no key", "{error} 没有密钥");
}

#[test]
fn every_built_in_format_is_translated_whatever_fills_it() {
    let translator = Translator::new(Language::Zh, &[]);
    let mut random = fastrand::Rng::with_seed(7);
    for catalog in CHINESE {
        let entries: HashMap<String, String> = serde_json::from_str(catalog).unwrap();
        for english in entries.keys().filter(|english| !english.contains('\n')) {
            let template = Template::parse(english);
            if !template.has_blanks() || english.contains("${") {
                continue;
            }
            let value = format!("值{}", random.u32(..));
            let text = template.fill(|_, _| value.clone());
            let translated = translator.translate(&text);
            assert!(translated != text && translated.contains(&value), "{english}: {translated}");
            crate::fuzz::translation(&template.fill(|_, _| "🍵: is empty".into()));
        }
    }
}

#[test]
fn any_text_is_taken() {
    let translator = Translator::default().with_catalog(CATALOG).with_catalog("no JSON");
    let pieces =
        ["is empty", ": ", "; ", "\n", "{", "}", "`", "名", "cannot listen on ", " has no key"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let text: String =
            (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let translated = translator.translate(&text);
        assert_eq!(translated.matches('名').count(), text.matches('名').count(), "{text}");
        assert_eq!(translated.matches('\n').count(), text.matches('\n').count(), "{text}");
    }
}

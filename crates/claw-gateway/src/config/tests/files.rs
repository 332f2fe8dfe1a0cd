//! Finding, decoding and bounding the file.

use std::{fs, path::Path};

use super::*;

const SAMPLE: &str = "\
gateway: { max_age_s: 60 }
channels:
  chat:
    names: [小研]
    access_token: ${KEY}
";

#[test]
fn every_way_to_save_a_file_reads_the_same() {
    let windows = format!("\u{FEFF}{}", SAMPLE.replace('\n', "\r\n"));
    let json = "{\n\t\"gateway\": {\"max_age_s\":60},\n\t\"channels\": {\"chat\": \
                {\"names\": [\"\\u5c0f\\u7814\"], \"access_token\": \"${KEY}\"}}}";
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("---\n{SAMPLE}---\n").into_bytes(),
        json.into(),
    ] {
        assert_eq!(parse(bytes).unwrap().to_json(), parse(SAMPLE).unwrap().to_json());
    }
}

#[test]
fn an_empty_file_or_section_is_all_defaults() {
    for yaml in ["", "# nothing\n", "---\n", "{}", "gateway:\nproviders:\nagents:\n  list:\n"] {
        let config = parse(yaml).unwrap();
        assert_eq!(config.gateway.data_dir, Path::new("/home/me/.claw"));
        assert_eq!(config.agents[0].workspace, Path::new("/home/me/.claw/workspaces/main"));
        assert_eq!(config.to_json(), parse("").unwrap().to_json());
    }
}

#[test]
fn own_keys_win_over_merged_ones() {
    let yaml = "x-a: &a { path: /a, self_id: 10001 }\nx-b: &b { self_id: 10002, extra: 1 }\n\
                channels: { chat: { path: /own, <<: [*a, *b] } }";
    assert_eq!(own_keys(yaml), serde_json::json!({"path": "/own", "self_id": "10001", "extra": 1}));
}

#[test]
fn nothing_in_a_file_is_dropped_quietly() {
    refused("gateway:\n  max_age_s: 1\n  max_age_s: 2", &[(3, "already set on line 2")]);
    refused("gateway:\n---\nagents:", &[(3, "second YAML document")]);
    refused("gateway:\n\0agents:", &[(2, "UTF-8")]);
    refused(b"gateway:\n# \xD0\xA1\xD1\xD0", &[(2, "UTF-8")]);
    refused("gateway:\n  token: !env test-key", &[(2, "tags")]);
    refused("gateway: { token: \"test-key }", &[(1, "not valid YAML")]);
    refused("- a", &[(1, "must be a section")]);
}

#[test]
fn size_depth_and_aliases_are_bounded() {
    let error = |yaml: String| parse(yaml).unwrap_err().to_string();
    assert!(error("#".repeat(Source::MAX_BYTES + 1)).contains("larger than"));
    assert!(error("[".repeat(40) + &"]".repeat(40)).contains("nested"));
    let chain = |levels, copies| {
        let link = |n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
        "x-0: &a0 x\n".to_owned() + &(1..levels).map(link).collect::<String>()
    };
    assert!(error(chain(12, 10)).contains("aliases are expanded"));
    assert!(error(chain(40, 1)).contains("nested"));
    let many = error((0..150).map(|n| format!("k{n}: 1\n")).collect());
    assert_eq!(many.lines().count(), ConfigError::MAX_SHOWN + 1);
    assert!(many.ends_with("and 50 more"));
}

#[test]
fn a_damaged_file_never_panics_or_shows_a_secret() {
    let sample = format!("{SAMPLE}agents:\n  list: [&a {{ id: a }}, {{ <<: *a, id: b }}]\n");
    let marks = b" \n\t:-,[]{}&*<$\"'#|~\xFF";
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut bytes = sample.clone().into_bytes();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes[at] = *rng.choice(marks).unwrap();
        }
        if let Err(error) = parse(bytes).map_err(|error| error.to_string()) {
            assert!(error.starts_with("/etc/claw.yaml:") && !error.contains("test-key"), "{error}");
        }
    }
}

#[test]
fn only_a_named_file_has_to_exist() {
    let home = tempfile::tempdir().unwrap();
    let env = |name: &str| (name == "CLAW_HOME").then(|| home.path().display().to_string());
    let default = Source::locate(None, &env);
    assert_eq!(default.path(), home.path().join("claw.yaml"));
    assert_eq!(Config::load(&default, &[], &env).unwrap().gateway.data_dir, home.path());
    assert!(Source::locate(Some(default.path().into()), &env).read().is_err());
}

#[test]
fn the_data_folder_is_found_despite_other_mistakes_but_never_guessed() {
    let folder = tempfile::tempdir().unwrap();
    let source = Source::locate(Some(folder.path().join("claw.yaml")), &env);
    let find = |yaml: &str| {
        fs::write(source.path(), yaml).unwrap();
        Config::data_dir_only(&source, &env).ok().map(|found| found.path().to_owned())
    };
    let data = Some(folder.path().join("data"));
    assert_eq!(find("gateway: { data_dir: data, token: ${UNSET}, typo: 1 }"), data);
    assert_eq!(find("gateway:\n  data_dir: data\nchannels: [unclosed"), data);
    assert_eq!(find("typo: 1"), Some("/home/me/.claw".into()));
    assert_eq!(find("channels: [unclosed\ngateway:\n  data_dir: data"), None);
    assert_eq!(find("gateway: { data_dir: ${UNSET} }"), None);
}

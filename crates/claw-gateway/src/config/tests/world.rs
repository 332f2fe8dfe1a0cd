//! The `world` section.

use super::*;

#[test]
fn an_agents_world_is_laid_over_the_default_one_key_by_key() {
    let config = parse(
        "channels: { chat: {} }
agents:
  defaults:
    world: { enabled: true, beat_s: 5, speak_to: [chat:default:group:300001] }
  list:
  - id: a
  - id: b
    world: { windows: [22:00-02:00], speak_to: [terminal:default:private:operator] }",
    )
    .unwrap();
    let [a, b] = ["a", "b"].map(|id| &config.worlds[&id.into()]);
    assert!(a.enabled && b.enabled && b.beat_s == 5);
    assert_eq!([a, b].map(|world| world.windows[0].to_string()), ["14:00-18:00", "22:00-02:00"]);
    assert_eq!([a, b].map(|world| world.speak_to[0].account.channel()), ["chat", "terminal"]);
    assert_eq!(config.to_json()["agents"]["list"][1]["world"]["calls_per_day"], 1500);
}

#[test]
fn each_wrong_window_and_address_is_refused_on_its_own_line() {
    refused(
        "channels: { chat: {} }
agents:
  defaults:
    world:
      windows:
      - 14:00-18:00
      - 25:00-26:00
      speak_to:
      - group:300001
      - chat:defualt:group:300001
      - world:default:group:life
  list: [{ id: a }, { id: b }]",
        &[
            (7, "agents.defaults.world.windows[1]: `25:00-26:00` is not a window"),
            (9, "channel:account:group:ID"),
            (10, "no account `chat:defualt`; did you mean `chat:default`?"),
            (11, "no account `world:default`"),
        ],
    );
}

#[test]
fn only_an_enabled_world_needs_a_window() {
    let yaml = "agents:\n  defaults:\n    world:\n      windows: []\n";
    parse(yaml).unwrap();
    refused(format!("{yaml}      enabled: true"), &[(4, "needs a window")]);
}

#[test]
fn presets_can_name_the_worlds_tools_and_cron() {
    let config =
        parse("presets: { world: { tools: [observe, act, wait, note] }, a: { tools: [cron] } }");
    assert!(!config.unwrap().presets["world"].offers("message"));
    refused("agents: { defaults: { scenes: { world: wrld } } }", &[(1, "did you mean `world`?")]);
}

#[test]
fn no_platform_can_have_a_reserved_name() {
    for name in ["world", "terminal"] {
        let yaml = format!("channels:\n  {name}: {{}}");
        let platforms = [Arc::new(Chat(name)) as _];
        let error = Config::parse(&source(), yaml.as_bytes(), &platforms, &env).unwrap_err();
        assert!(error.to_string().contains(&format!(":2: channels.{name}: this name is reserved")));
    }
}

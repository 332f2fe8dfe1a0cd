//! The `channels` section.

use std::{collections::BTreeMap, sync::Arc};

use claw_agent::{ChatPolicies, Policy};
use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Platform},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ids::{self, AccountForms, Entries, Names},
    recommended,
    report::{KeyPath, Report, faulty_key},
    scalar::did_you_mean,
    section::{check_name, merge, take},
};

/// The channels of the console, of `claw chat` and of an agent's world. A platform with such a name would be handed
/// their work.
const RESERVED: [&str; 3] = ["console", "terminal", "world"];

/// One enabled account, with all that it inherits. It may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct AccountConfig {
    /// The keys that its platform reads.
    pub settings: AccountSettings,
    /// The keys that mean the same on every channel.
    pub policy: Policy,
    /// The chats in which another policy holds.
    pub chats: ChatPolicies,
    /// Whether it sends when only its channel is named.
    pub is_default: bool,
    /// The recommended lines whose keys it leaves unset.
    pub(crate) suggestions: Vec<String>,
}

/// The keys of an account that neither its platform nor its policy reads.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AccountKeys {
    /// Whether to run it.
    #[serde(default = "yes")]
    enabled: bool,
    /// Policy keys for single chats, by `group:ID`, `group:ID#THREAD` or `private:ID`. The rest is inherited.
    #[serde(default)]
    chats: BTreeMap<String, Value>,
}

/// The keys of a channel that its accounts do not inherit.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ChannelKeys {
    /// The accounts by name. Without any there is one, named `default`.
    accounts: BTreeMap<String, Value>,
    /// The account that sends when none is named. By default the first enabled one by name.
    default_account: Option<String>,
}

#[derive(Default)]
pub(super) struct Channels {
    pub(super) enabled: Vec<AccountConfig>,
    /// Every account, including disabled ones, so that switching one off does not break the rules that name it.
    pub(super) known: Vec<Arc<AccountForms>>,
}

/// Reads the section, and rewrites it so that each account has all its keys.
pub(super) fn resolve(
    section: &mut Value,
    platforms: &[Arc<dyn Platform>],
    report: &mut Report,
) -> Channels {
    let mut channels = Channels::default();
    for platform in platforms {
        if let Some(channel) = section.get_mut(platform.name()) {
            channels.add(&**platform, channel, report);
        }
    }
    channels
}

/// Removes the defaults that printing filled in on each channel, since only the values of its accounts count.
pub(super) fn hide_defaults(section: &mut Value) {
    for channel in section.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        *channel = take::<ChannelKeys>(channel);
    }
}

impl Channels {
    fn add(&mut self, platform: &dyn Platform, section: &mut Value, report: &mut Report) {
        let at = KeyPath::new("channels").key(platform.name());
        if RESERVED.contains(&platform.name()) {
            return report.add(&at, "this name is reserved; the platform needs another");
        }
        let keys = report.typed(&[&at], &take::<ChannelKeys>(section)).unwrap_or_default();
        let ChannelKeys { mut accounts, default_account } = keys;
        let has_accounts = !accounts.is_empty();
        let place =
            |name: &str| if has_accounts { at.key("accounts").key(name) } else { at.clone() };
        if !has_accounts {
            accounts.insert("default".to_owned(), json!({}));
        }

        let mut enabled = Vec::new();
        let mut own_values = Vec::new();
        let mut names = Vec::new();
        let mut entries = Entries::default();
        for (name, account) in &mut accounts {
            let layers = [&place(name), &at];
            if let Err(message) = check_name(name, names.iter().copied()) {
                report.add(&place(name), message);
            }
            names.push(name.as_str());
            let id = AccountId::new(platform.name(), name);

            let mut values = conventions(platform);
            merge(&mut values, section);
            merge(&mut values, account);
            account.clone_from(&values);
            let keys = report.typed::<AccountKeys>(&layers, &take::<AccountKeys>(&mut values));
            let policy_values = take::<Policy>(&mut values);
            let settings = AccountSettings::new(id.clone(), values.clone());
            let forms = Arc::new(AccountForms::new(platform, &settings));
            let mut reader = PolicyReader { account: &forms, entries: &mut entries, report };
            let policy = reader.read(&policy_values, &layers);
            let mut chats = ChatPolicies::default();
            for (chat, own) in keys.iter().flat_map(|keys| &keys.chats) {
                chats =
                    chats.with(chat.as_str(), reader.read_chat(chat, own, &policy_values, layers));
            }
            self.known.push(forms);
            if keys.is_some_and(|keys| keys.enabled) {
                enabled.push(AccountConfig {
                    settings,
                    policy,
                    chats,
                    is_default: false,
                    suggestions: recommended::missing_from(&policy_values),
                });
                own_values.push((id, values));
            }
        }
        entries.check(report);

        // The console shows an account as `CHANNEL:NAME`, so that form is accepted too.
        let own_prefix = format!("{}:", platform.name());
        let default_account = default_account
            .map(|name| name.strip_prefix(&own_prefix).map(str::to_owned).unwrap_or(name));
        if let Some(name) = &default_account {
            let at = at.key("default_account");
            if !names.contains(&name.as_str()) {
                let hint = did_you_mean(name, names);
                report.add(&at, format_args!("there is no account `{name}`{hint}"));
            } else if !enabled.is_empty() && own_values.iter().all(|(id, _)| id.name() != name) {
                report.add(&at, format_args!("the account `{name}` is disabled"));
            }
        }
        let default = default_account.or_else(|| Some(own_values.first()?.0.name().to_owned()));
        *section = json!({ "accounts": accounts, "default_account": default });

        let own: Vec<_> = own_values.iter().map(|(id, values)| (id, values)).collect();
        check(platform, &own, |name| [place(name), at.clone()], report);
        for account in &mut enabled {
            account.is_default = default.as_deref() == Some(account.settings.id().name());
        }
        self.enabled.append(&mut enabled);
    }
}

/// Reads the policies of one account.
struct PolicyReader<'a> {
    account: &'a Arc<AccountForms>,
    entries: &'a mut Entries,
    report: &'a mut Report,
}

impl PolicyReader<'_> {
    /// Reads `values`, which were set in `layers`.
    fn read(&mut self, values: &Value, layers: &[&KeyPath]) -> Policy {
        let mut policy: Policy = self.report.typed(layers, values).unwrap_or_default();
        self.entries.add_policy(&policy, self.account, layers, self.report);
        ids::resolve_people(&mut policy.admins, self.account.id());
        ids::resolve_people(&mut policy.allow_from, self.account.id());
        policy
    }

    /// Reads the keys `own` of one chat over those of its account, which were set in `layers`.
    fn read_chat(
        &mut self,
        chat: &str,
        own: &Value,
        account: &Value,
        layers: [&KeyPath; 2],
    ) -> Policy {
        let sections = layers.map(|layer| layer.key("chats"));
        let written_at = self.report.origin(&sections.each_ref(), Some(chat));
        self.entries.add(written_at, Names::Chats, chat, std::slice::from_ref(self.account));
        let mut values = account.clone();
        merge(&mut values, own);
        let [on_account, on_channel] = sections.map(|section| section.key(chat));
        self.read(&values, &[&on_account, &on_channel, layers[0], layers[1]])
    }
}

/// Lets the platform check its accounts. It reports one fault at a time, so it is asked again without each faulty
/// account.
fn check(
    platform: &dyn Platform,
    accounts: &[(&AccountId, &Value)],
    layers: impl Fn(&str) -> [KeyPath; 2],
    report: &mut Report,
) {
    let settings = |id: &AccountId, values| AccountSettings::new(id.clone(), values);
    let mut remaining: Vec<_> =
        accounts.iter().map(|&(id, own)| settings(id, own.clone())).collect();
    while !remaining.is_empty()
        && let Err(error) = platform.check(&remaining)
    {
        let key = error.key.or_else(|| {
            let (id, values) = accounts.iter().find(|(id, _)| **id == error.account)?;
            let error_of = |rest| Some(platform.check(&[settings(id, rest)]).err()?.message);
            faulty_key(values, &error.message, error_of)
        });
        let place = report.origin(&layers(error.account.name()).each_ref(), key);
        report.add(&place, &error.message);
        match remaining.iter().position(|account| *account.id() == error.account) {
            Some(index) => drop(remaining.remove(index)),
            None => break,
        }
    }
}

/// Returns the defaults that the platform gives each of its accounts.
fn conventions(platform: &dyn Platform) -> Value {
    let conventions = platform.conventions();
    let dm_policy = if conventions.pairing { "pairing" } else { "open" };
    let mut reply = json!({ "quoted_lines": conventions.quoted_lines });
    if let Some(max_chars) = conventions.max_chars {
        reply["max_chars"] = max_chars.into();
    }
    json!({ "dm_policy": dm_policy, "reply": reply })
}

fn yes() -> bool {
    true
}

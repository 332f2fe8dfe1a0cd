//! Ids of people and chats: the ways to write one, and warnings about one that can never match.
//!
//! These are warnings, since a config that a release has accepted must still start.

use std::{collections::HashMap, sync::Arc};

use claw_agent::{Policy, Rule};
use claw_protocol::{
    AccountId, Address, Chat, UserId,
    adapter::{AccountSettings, IdForm, IdKind, Platform},
};
use unicode_normalization::UnicodeNormalization as _;

use super::{
    built_in,
    report::{KeyPath, Report},
    scalar::did_you_mean,
};

/// What the ids in a list refer to.
#[derive(Clone, Copy)]
pub(super) enum Names {
    People,
    Groups,
    Chats,
}

/// An id as the config has it: bare, as `group:ID` or `private:ID`, or as a whole address.
struct WrittenId {
    account: Option<AccountId>,
    /// This is `None` if the id is bare.
    kind: Option<IdKind>,
    id: String,
}

/// What one account's ids look like, for the kinds of id that its platform describes.
pub(super) struct AccountForms {
    id: AccountId,
    forms: Vec<(IdKind, IdForm)>,
}

/// Collects the entries of lists, each with every account that it applies to.
#[derive(Default)]
pub(super) struct Entries(HashMap<KeyPath, (Names, String, Vec<Arc<AccountForms>>)>);

impl WrittenId {
    fn parse(text: &str) -> Self {
        let (account, chat) = match (text.parse::<Chat>(), text.parse::<Address>()) {
            (Ok(chat), _) => (None, chat),
            (_, Ok(address)) => (Some(address.account), address.chat),
            _ => return Self { account: None, kind: None, id: text.to_owned() },
        };
        let kind = if chat.is_private() { IdKind::PrivateChat } else { IdKind::Group };
        Self { account, kind: Some(kind), id: chat.id.to_string() }
    }

    /// Returns the kinds that the id may have in a list of `names`. There are none if its prefix does not fit the list.
    fn kinds(&self, names: Names) -> Vec<IdKind> {
        match (names, self.kind) {
            (Names::People, None | Some(IdKind::PrivateChat)) => vec![IdKind::User],
            (Names::Groups, None | Some(IdKind::Group)) => vec![IdKind::Group],
            (Names::Chats, None) => vec![IdKind::Group, IdKind::PrivateChat],
            (Names::Chats, Some(kind)) => vec![kind],
            _ => Vec::new(),
        }
    }

    fn is_for(&self, account: &AccountId) -> bool {
        self.account.as_ref().is_none_or(|own| own == account)
    }
}

impl AccountForms {
    pub(super) fn new(platform: &dyn Platform, account: &AccountSettings) -> Self {
        let kinds = [IdKind::User, IdKind::Group, IdKind::PrivateChat].into_iter();
        let forms = kinds.filter_map(|kind| Some((kind, platform.id_form(account, kind)?)));
        Self { id: account.id().clone(), forms: forms.collect() }
    }

    pub(super) fn id(&self) -> &AccountId {
        &self.id
    }

    fn form(&self, kind: IdKind) -> Option<&IdForm> {
        self.forms.iter().find(|(own, _)| *own == kind).map(|(_, form)| form)
    }

    fn can_match(&self, names: Names, text: &str) -> bool {
        let written = WrittenId::parse(text);
        let fits = |kind| match self.form(kind) {
            Some(form) => form.fits(&written.id),
            None => written.id.trim() == written.id && !written.id.contains(is_full_width),
        };
        written.is_for(&self.id) && written.kinds(names).into_iter().any(fits)
    }
}

impl Entries {
    /// Adds the entries of the list at `at`, which `accounts` use.
    pub(super) fn add_list(
        &mut self,
        at: &KeyPath,
        names: Names,
        list: &[impl ToString],
        accounts: &[Arc<AccountForms>],
    ) {
        for (index, id) in list.iter().enumerate() {
            self.add(at.index(index), names, &id.to_string(), accounts);
        }
    }

    /// Adds the id at `at`, which `accounts` use.
    pub(super) fn add(
        &mut self,
        at: KeyPath,
        names: Names,
        id: &str,
        accounts: &[Arc<AccountForms>],
    ) {
        let (.., users) = self.0.entry(at).or_insert_with(|| (names, id.to_owned(), Vec::new()));
        users.extend(accounts.iter().cloned());
    }

    /// Adds the lists of one account's policy, whose keys were set in `layers`.
    pub(super) fn add_policy(
        &mut self,
        policy: &Policy,
        account: &Arc<AccountForms>,
        layers: &[&KeyPath],
        report: &Report,
    ) {
        let at = |key| report.origin(layers, Some(key));
        let account = std::slice::from_ref(account);
        self.add_list(&at("admins"), Names::People, &policy.admins, account);
        self.add_list(&at("allow_from"), Names::People, &policy.allow_from, account);
        let groups = policy.allow_groups.as_deref().unwrap_or_default();
        self.add_list(&at("allow_groups"), Names::Groups, groups, account);
    }

    /// Warns of each entry that none of its accounts can ever match.
    pub(super) fn check(self, report: &mut Report) {
        for (at, (names, text, accounts)) in self.0 {
            warn_unless_it_can_match(&at, names, &text, &accounts, report);
        }
    }
}

/// Checks the ids in one rule of `agents.bindings` against the accounts that the rule's other conditions allow.
pub(super) fn check_rule(
    rule: &Rule,
    at: &KeyPath,
    all: &[Arc<AccountForms>],
    report: &mut Report,
) {
    let applies = |account: &&Arc<AccountForms>| {
        rule.channel.as_ref().is_none_or(|channel| channel == account.id.channel())
            && rule.account_id.as_ref().is_none_or(|name| name == account.id.name())
    };
    let mut accounts: Vec<_> = all.iter().filter(applies).cloned().collect();
    if rule.channel.is_none() && !accounts.is_empty() {
        accounts.extend(built_in::accounts().map(operator_only));
    }
    let mut entries = Entries::default();
    entries.add_list(&at.key("sender_ids"), Names::People, &rule.sender_ids, &accounts);
    entries.add_list(&at.key("chat_ids"), Names::Chats, &rule.chat_ids, &accounts);
    entries.check(report);
}

/// Returns the id forms of the terminal or the console. Each has one person and one chat, whose ids are the same.
fn operator_only(id: AccountId) -> Arc<AccountForms> {
    let operator = IdForm::new("", |id| id == "operator" || id.starts_with("operator@"));
    let no_group = IdForm::new("", |_| false);
    let forms = vec![
        (IdKind::User, operator.clone()),
        (IdKind::PrivateChat, operator),
        (IdKind::Group, no_group),
    ];
    Arc::new(AccountForms { id, forms })
}

/// Replaces each entry that names a private chat of `account` with the bare id of that person.
pub(super) fn resolve_people(people: &mut [UserId], account: &AccountId) {
    for person in people {
        let written = WrittenId::parse(person.as_str());
        if written.kind == Some(IdKind::PrivateChat) && written.is_for(account) {
            *person = written.id.into();
        }
    }
}

pub(super) fn warn_unless_it_can_match(
    at: &KeyPath,
    names: Names,
    text: &str,
    accounts: &[Arc<AccountForms>],
    report: &mut Report,
) {
    let can_match = |text: &str| accounts.iter().any(|account| account.can_match(names, text));
    if accounts.is_empty() || can_match(text) {
        return;
    }
    let advice = match corrections(text).into_iter().find(|text| can_match(text)) {
        Some(corrected) => format!("write `{corrected}`"),
        None => describe_right_form(names, &WrittenId::parse(text), accounts),
    };
    report.warn(at, format_args!("`{text}` can never match; {advice}"));
}

/// Returns what `text` may have been meant to be, the likeliest first.
fn corrections(text: &str) -> Vec<String> {
    // NFKC turns full-width digits, letters and colons into ASCII. Invisible characters often come with copied text.
    let is_visible =
        |c: &char| !matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{FEFF}');
    let plain: String = text.nfkc().filter(is_visible).collect();
    let plain = plain.split(':').map(str::trim).collect::<Vec<_>>().join(":");
    // Slack and Discord write a mention as `<@ID>` or `<#ID>`.
    let mentioned = plain.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    let mentioned = mentioned.map(|id| id.trim_start_matches(['@', '#', '!']).to_owned());
    // A session's key is an address with the agent before it.
    let address = plain.split_once(':').map(|(_, rest)| rest.to_owned());
    let address = address.filter(|rest| rest.parse::<Address>().is_ok());
    [Some(plain), mentioned, address].into_iter().flatten().collect()
}

fn describe_right_form(
    names: Names,
    written: &WrittenId,
    accounts: &[Arc<AccountForms>],
) -> String {
    let kinds = written.kinds(names);
    if kinds.is_empty() {
        return match names {
            Names::People => "this list is of people, and that is a group".into(),
            _ => "this list is of groups; a person goes in allow_from".into(),
        };
    }
    if let Some(named) = &written.account
        && accounts.iter().all(|account| account.id != *named)
    {
        let known: Vec<_> = accounts.iter().map(|account| account.id.to_string()).collect();
        let hint = did_you_mean(&named.to_string(), known.iter().map(String::as_str));
        return format!("this key does not apply to an account `{named}`{hint}");
    }
    let mut sentences = Vec::new();
    for account in accounts.iter().filter(|account| written.is_for(&account.id)) {
        let forms = kinds.iter().filter_map(|kind| account.form(*kind));
        for form in forms.filter(|form| !form.description().is_empty()) {
            let sentence = format!("on {}, {}", account.id.channel(), form.description());
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
    }
    sentences.push("`claw why` shows the ids of any message".into());
    sentences.join("; ")
}

fn is_full_width(c: char) -> bool {
    ('\u{FF01}'..='\u{FF5E}').contains(&c)
}

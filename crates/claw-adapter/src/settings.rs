//! Checks that the settings of most platforms need.

use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::{Http, Url, parse_url};

/// Reads `url`, the value of the setting `key`, as the base of an API.
///
/// # Errors
///
/// Fails unless it is an `http` or `https` URL without a query or a fragment.
pub fn base_url(
    account: &AccountSettings,
    key: &'static str,
    url: &str,
) -> Result<Url, SettingsError> {
    let url = parse_url(url).map_err(|error| account.error(key, error))?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err(account.error(key, format!("{key} cannot have a query or a fragment")));
    }
    Ok(url)
}

/// Returns an HTTP client for the value of the setting `proxy`.
///
/// # Errors
///
/// Fails if that is not the URL of an HTTP or SOCKS5 proxy.
pub fn http(account: &AccountSettings, proxy: Option<&Secret>) -> Result<Http, SettingsError> {
    Http::with_proxy(proxy.map(Secret::expose)).map_err(|error| account.error("proxy", error))
}

/// Checks each account with `read`, which returns what identifies its bot, and that no two accounts are the same bot.
///
/// `key` is the setting that names the bot. `consequence` is a clause that says why two accounts cannot share one.
///
/// # Errors
///
/// Returns the first error of `read`, or one for the second account of the same bot.
pub fn check_distinct<T: PartialEq>(
    accounts: &[AccountSettings],
    key: &'static str,
    consequence: &str,
    read: impl Fn(&AccountSettings) -> Result<T, SettingsError>,
) -> Result<(), SettingsError> {
    let mut earlier = Vec::new();
    for account in accounts {
        let bot = read(account)?;
        if let Some((_, name)) = earlier.iter().find(|(other, _)| *other == bot) {
            let why = format!("the account `{name}` has the same {key}, and {consequence}");
            return Err(account.error(key, why));
        }
        earlier.push((bot, account.id().name()));
    }
    Ok(())
}

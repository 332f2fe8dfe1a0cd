//! Using a link that a platform has handed out.

use claw_transport::{
    TransportError,
    http::{Url, parse_url},
    public::may_be_public,
};

/// Reads a link to download from or to upload to.
///
/// # Errors
///
/// Fails unless it is at `own_base`, which the operator has configured, or names no private address.
pub fn handed_link(link: &str, own_base: &Url) -> Result<Url, TransportError> {
    let url = parse_url(link)?;
    let is_allowed = url.origin() == own_base.origin() || may_be_public(&url);
    if is_allowed { Ok(url) } else { Err(TransportError::NotPublic) }
}

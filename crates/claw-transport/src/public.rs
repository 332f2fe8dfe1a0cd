//! Checks that a URL which a user or a model chose is on the public internet, and not on this machine or its networks.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use futures::future::BoxFuture;
use url::{Host, Url};

pub use crate::pinned::PublicHttp;
use crate::{TransportError, http::is_loopback};

/// How long a name may take to resolve.
pub const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);

/// Looks up a host name.
pub trait Resolve: Send + Sync {
    /// Returns every address of `host`.
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>>;
}

/// The operating system's resolver.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemResolver;

impl Resolve for SystemResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move {
            let found = tokio::net::lookup_host((host, 0)).await?;
            Ok(found.map(|address| address.ip()).collect())
        })
    }
}

/// Returns whether `ip` is a unicast address on the public internet.
///
/// An IPv6 address that embeds an IPv4 address (mapped, NAT64 or 6to4) is judged by the embedded address.
///
/// ```
/// use std::net::Ipv4Addr;
///
/// use claw_transport::public::is_public;
///
/// assert!(!is_public(Ipv4Addr::LOCALHOST.into()));
/// assert!(!is_public(Ipv4Addr::new(10, 0, 0, 1).to_ipv6_mapped().into()));
/// ```
pub fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

/// Returns whether the host of `url` could be public, without a DNS lookup. A name other than `localhost` and its
/// subdomains passes, so it still needs [`resolve_public`].
pub fn may_be_public(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(_)) => !is_loopback(url),
        Some(Host::Ipv4(ip)) => is_public(ip.into()),
        Some(Host::Ipv6(ip)) => is_public(ip.into()),
        None => false,
    }
}

/// Returns the addresses of the host of `url`, if all of them are public.
///
/// A second lookup can give another answer, so connect to these addresses, and check the target of every redirect too.
///
/// # Errors
///
/// [`TransportError::NotPublic`] if any of the addresses is not public. It also fails if the name cannot be resolved.
pub async fn resolve_public(
    url: &Url,
    resolver: &dyn Resolve,
) -> Result<Vec<IpAddr>, TransportError> {
    resolve_trusting(url, resolver, &[]).await
}

/// Like [`resolve_public`], but also accepts the addresses in `trusted`.
pub(crate) async fn resolve_trusting(
    url: &Url,
    resolver: &dyn Resolve,
    trusted: &[IpAddr],
) -> Result<Vec<IpAddr>, TransportError> {
    let addresses = match url.host().filter(|_| may_be_public(url) || !trusted.is_empty()) {
        Some(Host::Domain(name)) => tokio::time::timeout(RESOLVE_TIMEOUT, resolver.resolve(name))
            .await
            .map_err(|_| TransportError::Timeout)?
            .map_err(|error| TransportError::Connect(error.to_string()))?,
        Some(Host::Ipv4(ip)) => vec![ip.into()],
        Some(Host::Ipv6(ip)) => vec![ip.into()],
        None => return Err(TransportError::NotPublic),
    };
    if addresses.is_empty() {
        return Err(TransportError::Connect("the name has no address".into()));
    }
    let allowed = addresses.iter().all(|ip| is_public(*ip) || trusted.contains(ip));
    if allowed { Ok(addresses) } else { Err(TransportError::NotPublic) }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    let reserved = matches!(
        ip.octets(),
        [0, ..] // "this network"
            | [100, 64..=127, ..] // carrier-grade NAT
            | [192, 0, 0, _] // protocol assignments
            | [192, 88, 99, _] // 6to4 relays
            | [198, 18..=19, ..] // benchmarking
            | [224..=255, ..] // multicast, future use and broadcast
    );
    !(reserved
        || ip.is_loopback()
        || ip.is_private()
        || ip.is_link_local()
        || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match ip.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        // These are the protocol assignments, which include Teredo, and the two ranges for documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        // Loopback, unique-local, link-local and multicast all lie outside global unicast.
        [first, ..] => (0x2000..=0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FixedResolver(&'static str);

    impl Resolve for FixedResolver {
        fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
            Box::pin(async { Ok(addresses(self.0).collect()) })
        }
    }

    fn addresses(list: &str) -> impl Iterator<Item = IpAddr> {
        list.split_whitespace().map(|ip| ip.parse().unwrap())
    }

    #[test]
    fn only_global_unicast_is_public() {
        let not_public = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.2 169.254.0.1 172.16.0.1
            172.31.255.255 192.0.0.8 192.0.2.1 192.168.0.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255
            :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::
            2001::1 2001:db8::1 3fff::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        for ip in addresses(not_public) {
            assert!(!is_public(ip), "{ip}");
        }
        let public = "100.63.255.255 100.128.0.0 172.32.0.0 198.20.0.0 ::ffff:172.32.0.0 64:ff9b::172.32.0.0 2400::1";
        for ip in addresses(public) {
            assert!(is_public(ip), "{ip}");
        }
    }

    #[tokio::test]
    async fn a_url_is_public_only_if_all_its_addresses_are() {
        let check = async |url: &str, answer| {
            resolve_public(&url.parse().unwrap(), &FixedResolver(answer)).await
        };
        assert_eq!(check("http://example.com", "172.32.0.0").await.unwrap().len(), 1);
        assert_eq!(
            check("http://example.com", "172.32.0.0 ::1").await,
            Err(TransportError::NotPublic)
        );
        assert!(check("http://example.com", "").await.is_err());
        for host in [
            "localhost.",
            "a.localhost",
            "0x7f.1",
            "127.1",
            "[::ffff:7f00:1]",
            "example.com@127.0.0.1",
        ] {
            let url = format!("http://{host}/");
            assert_eq!(check(&url, "172.32.0.0").await, Err(TransportError::NotPublic), "{host}");
        }
    }
}

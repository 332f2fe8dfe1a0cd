//! Decides which server certificates are trusted.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject as _},
    server::ParsedCertificate,
};
use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::server::misconfigured;
use crate::sql::db::Result;

pub(super) enum Trust {
    /// The traffic is encrypted, but nothing shows who is at the other end. That is libpq's `prefer` and `require`.
    Anyone,
    System,
    /// Trusts the roots in the PEM file at this path.
    File(String),
    /// Trusts the roots in this file, whatever name the certificate is for. That is libpq's `verify-ca`.
    FileForAnyName(String),
}

/// Accepts a certificate whatever name it is for.
#[derive(Debug)]
struct AnyName {
    /// If given, one of these must have signed it.
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let any_name = |roots| Arc::new(AnyName { roots, algorithms });
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(misconfigured)?;
        let builder = match self {
            Self::Anyone => builder.dangerous().with_custom_certificate_verifier(any_name(None)),
            Self::System => builder.with_platform_verifier().map_err(misconfigured)?,
            Self::File(path) => builder.with_root_certificates(read_roots(path)?),
            Self::FileForAnyName(path) => {
                let verifier = any_name(Some(read_roots(path)?));
                builder.dangerous().with_custom_certificate_verifier(verifier)
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn read_roots(path: &str) -> Result<RootCertStore> {
    let wrong =
        |why: &dyn ToString| misconfigured(format!("sslrootcert {path}: {}", why.to_string()));
    let mut roots = RootCertStore::empty();
    for root in CertificateDer::pem_file_iter(path).map_err(|error| wrong(&error))? {
        roots.add(root.map_err(|error| wrong(&error))?).map_err(|error| wrong(&error))?;
    }
    Ok(roots)
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

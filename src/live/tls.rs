//! TLS settings, and TLS failures in words that name the fix.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore};

#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    pub cacert: Option<PathBuf>,
    pub cacertdir: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub sni: Option<String>,
    pub insecure: bool,
}

impl TlsOptions {
    pub(super) fn config(&self) -> Result<Arc<ClientConfig>> {
        #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = if self.insecure {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
        } else {
            builder.with_root_certificates(self.roots()?)
        };
        Ok(Arc::new(match (&self.cert, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (None, Some(_)) => bail!("--key needs --cert"),
            (Some(cert), key) => {
                let path = key.as_ref().unwrap_or(cert);
                let key = PrivateKeyDer::from_pem_file(path)
                    .with_context(|| format!("{} holds no unencrypted PEM private key for --key", path.display()))?;
                builder.with_client_auth_cert(certificates(cert)?, key).context("--cert and --key cannot be used")?
            }
        }))
    }

    fn roots(&self) -> Result<RootCertStore> {
        let trusted = match (&self.cacert, &self.cacertdir) {
            (Some(file), _) => certificates(file)?,
            (None, Some(folder)) => rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs,
            (None, None) => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted);
        Ok(roots)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}

pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "the server's certificate is not signed by a trusted authority; give its CA with --cacert".into()
        }
        Error::InvalidCertificate(problem @ CertificateError::NotValidForNameContext { .. }) => {
            format!("{problem}; give the certificate's name with --sni")
        }
        Error::InvalidCertificate(problem) => format!("the server's certificate is not acceptable: {problem}"),
        Error::AlertReceived(
            AlertDescription::CertificateRequired
            | AlertDescription::BadCertificate
            | AlertDescription::UnknownCA
            | AlertDescription::DecryptError
            | AlertDescription::HandshakeFailure,
        ) => "the server wants a client certificate that it trusts; give one with --cert and --key".into(),
        Error::InvalidMessage(_) => NOT_TLS.into(),
        other => other.to_string(),
    }
}

pub(super) const NOT_TLS: &str = "no TLS handshake came back; drop --tls, or use redis://, if the server is plain";

/// What `--insecure` asks for: encryption without checking who is at the far end.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.0.supported_schemes()
    }
}

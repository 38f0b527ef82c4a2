//! The run's own certificate authority, and the roots that the gateway trusts.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use rustls_native_certs::load_certs_from_paths;
use skillbridge_base::env;
use skillbridge_base::sync::lock;

/// Where Debian and Alpine, Red Hat, and SUSE keep the system's roots.
const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const HTTP_1_1: &[u8] = b"http/1.1";
const MAX_KEPT_HOSTS: usize = 256;

/// Signs a certificate for each inspected host. Only the run trusts it, and its key goes with the run.
pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub(crate) fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "skillbridge, for one run");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            by_host: Mutex::default(),
        })
    }

    pub(crate) fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    pub(super) fn server_for(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut by_host = lock(&self.by_host);
        if let Some(known) = by_host.get(host) {
            return Ok(known.clone());
        }
        let (certificate, key) = self.sign(host).map_err(io::Error::other)?;
        let builder = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions();
        let config = builder.and_then(|builder| {
            builder.with_no_client_auth().with_single_cert(vec![certificate], key.into())
        });
        let mut config = config.map_err(io::Error::other)?;
        config.alpn_protocols = vec![HTTP_1_1.into()];
        if by_host.len() == MAX_KEPT_HOSTS {
            by_host.clear();
        }
        Ok(by_host.entry(host.into()).or_insert(config.into()).clone())
    }

    fn sign(
        &self,
        host: &str,
    ) -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>), rcgen::Error> {
        let (mut params, key) = (CertificateParams::new([host.to_owned()])?, KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, "skillbridge, for one host");
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python refuses a certificate without these from 3.13 on.
        (params.is_ca, params.use_authority_key_identifier_extension) = (IsCa::ExplicitNoCa, true);
        Ok((params.signed_by(&key, &self.issuer)?.der().clone(), key.serialize_der().into()))
    }
}

/// The system's roots, those in the gateway's `SSL_CERT_FILE`, and those in further files.
pub(crate) fn roots(more: impl IntoIterator<Item = PathBuf>) -> Vec<CertificateDer<'static>> {
    let system = SYSTEM_BUNDLES.iter().map(Path::new).find(|bundle| bundle.exists());
    let mut files = Vec::from_iter(system.map(Into::into).into_iter().chain(own_roots()).chain(more));
    files.dedup();
    let mut roots: Vec<_> =
        files.iter().flat_map(|file| load_certs_from_paths(Some(file), None).certs).collect();
    roots.sort_by(|one, other| one.cmp(other));
    roots.dedup();
    roots
}

pub(crate) fn own_roots() -> Option<PathBuf> {
    env::variable("SSL_CERT_FILE").map(Into::into)
}

pub(super) fn client_config() -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots([]));
    let builder = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?;
    let mut config = builder.with_root_certificates(store).with_no_client_auth();
    config.alpn_protocols = vec![HTTP_1_1.into()];
    Ok(config.into())
}

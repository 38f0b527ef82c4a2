//! The settings with which a run's programs find its proxy, and trust the right certificates.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use sha1::{Digest, Sha1};
use skillbridge_base::problem::Problem;
use skillbridge_sandbox::{Access, PROXY, RunDir, resolve};

use super::Builder;
use crate::Error;
use crate::egress::has_company_proxy;
use crate::egress::tls::{self, Authority};

/// Each names the file of roots for some client. Most replace that client's own roots.
const BUNDLE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "HTTPLIB2_CA_CERTS",
    "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "DENO_CERT", "CARGO_HTTP_CAINFO",
    "BUNDLE_SSL_CA_CERT", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CODEX_CA_CERTIFICATE",
];

impl Builder<'_> {
    /// The proxy is set even if no host is granted, because that is how the result can name a refused host.
    pub(super) fn add_network(&mut self, dir: &RunDir) -> Result<(), Error> {
        if !self.plan.tier.features().native {
            return Ok(());
        }
        let (env, confinement) = (&mut self.profile.env, &self.plan.confinement);
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            env.insert(name.into(), format!("http://{PROXY}").into());
        }
        // `localhost` is the run's own, unless policy grants the machine's. A guarded agent reaches both directly.
        let is_guarded = self.inputs.run.guard().is_some();
        let unproxied = if confinement.names_loopback() && !is_guarded {
            &self.own_server
        } else {
            "localhost,127.0.0.1,::1"
        };
        for name in ["NO_PROXY", "no_proxy"] {
            if unproxied.is_empty() {
                env.remove(name);
            } else {
                env.insert(name.into(), unproxied.into());
            }
        }
        if !(confinement.may_reach_a_host() || is_guarded) || !self.inputs.is_started {
            return Ok(());
        }
        self.add_client_settings(&dir.path().join("network")).map_err(|error| {
            let message = format!("cannot write the run's network settings: {error}");
            Error::Start(Problem::new("sandbox.unavailable", message, "free some space, or set TMPDIR"))
        })
    }

    fn add_client_settings(&mut self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let preload = folder.join("proxy.cjs");
        fs::write(&preload, include_str!("node_proxy.cjs"))?;
        self.append_option("NODE_OPTIONS", &format!("--require \"{}\"", preload.display()));
        self.profile.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());

        // Java reads no variable of the others. By default it reaches `localhost` without a proxy.
        let (host, port) = (PROXY.ip(), PROXY.port());
        for scheme in ["http", "https"] {
            self.append_option(
                "JAVA_TOOL_OPTIONS",
                &format!("-D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}"),
            );
        }
        if self.plan.confinement.names_loopback() && self.inputs.run.guard().is_none() {
            self.append_option("JAVA_TOOL_OPTIONS", "-Dhttp.nonProxyHosts=");
        }

        if !self.inspection.secrets.is_empty() || self.plan.confinement.has_request_rules() {
            self.inspection.authority = Some(Authority::new().map_err(io::Error::other)?);
        }
        // A company's proxy may open TLS too, and several clients ignore the system's roots.
        if self.inspection.authority.is_some() || tls::own_roots().is_some() || has_company_proxy() {
            self.add_roots(folder)?;
        }
        self.profile.provide(resolve(folder)?, Access::Read);
        Ok(())
    }

    /// A variable that the run already has is replaced, and its certificates are kept.
    fn add_roots(&mut self, folder: &Path) -> io::Result<()> {
        let (bundle, keystore) = (folder.join("roots.crt"), folder.join("cacerts"));
        let replaced = BUNDLE_VARIABLES
            .iter()
            .filter_map(|name| self.profile.env.insert((*name).into(), bundle.clone().into()));
        let mut roots = tls::roots(replaced.map(PathBuf::from));
        roots.extend(self.inspection.authority.iter().map(|authority| authority.certificate().clone()));
        fs::write(&bundle, pem(&roots))?;
        fs::write(&keystore, java_keystore(&roots))?;
        self.append_option(
            "JAVA_TOOL_OPTIONS",
            &format!("-Djavax.net.ssl.trustStore=\"{}\"", keystore.display()),
        );
        Ok(())
    }

    fn append_option(&mut self, variable: &str, option: &str) {
        let options: &mut OsString = self.profile.env.entry(variable.into()).or_default();
        options.extend([if options.is_empty() { "" } else { " " }, option].map(OsString::from));
    }
}

fn pem(certificates: &[CertificateDer]) -> String {
    let block = |certificate: &CertificateDer| {
        let lines: String = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    };
    certificates.iter().map(block).collect()
}

/// Version 2 of the JKS format, with the password that Java's own store has.
fn java_keystore(certificates: &[CertificateDer]) -> Vec<u8> {
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [0xfeed_feed, 2, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        store.extend(0u64.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate.iter());
    }
    let password: Vec<_> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(Sha1::digest([&password[..], b"Mighty Aphrodite", &store].concat()));
    store
}

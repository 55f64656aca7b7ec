//! The HTTP client. The SDK's own ignores `AWS_CA_BUNDLE`, and one built by hand must be told of proxies.

use std::{error::Error, path::Path};

use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{http::SharedHttpClient, runtime_components::RuntimeComponents};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

type BoxError = Box<dyn Error + Send + Sync>;

/// As in the AWS CLI, a bundle replaces the system's certificates.
pub fn client(ca_bundle: Option<&Path>, idle_per_host: usize) -> Result<SharedHttpClient, BoxError> {
    let trust = ca_bundle.map(trust_store).transpose()?.unwrap_or_default();
    let tls = TlsContext::builder().with_trust_store(trust).build()?;
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector =
            Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc)).tls_context(tls.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector
            .proxy_config(ProxyConfig::from_env())
            .enable_tcp_nodelay(true)
            .pool_max_idle_per_host(idle_per_host)
            .build()
    }))
}

/// Checks every certificate first, because the SDK panics on a bad one.
fn trust_store(path: &Path) -> Result<TrustStore, BoxError> {
    let pem = std::fs::read(path)?;
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    Ok(TrustStore::empty().with_pem_certificate(pem))
}

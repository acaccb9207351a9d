//! TLS with passwords and client certificates, on each form of address.

use seckill::internal::stack::{Port, Redis, RedisSettings};

use crate::{certificate::Certificate, rig::*};

impl Certificate {
    /// The lines of `redis.conf` that serve TLS on `port`, and speak it to other servers.
    fn config(&self, port: &Port) -> String {
        let Self { cert, key, .. } = self;
        format!(
            "tls-port {port}\ntls-cert-file {cert}\ntls-key-file {key}\ntls-ca-cert-file {cert}\n\
             tls-replication yes\ntls-cluster yes\n"
        )
    }

    /// The lock works at `scheme://…@place`, and each missing or wrong credential is refused.
    async fn check(&self, scheme: &str, password: &str, place: &str) {
        let Self { cert, key, .. } = self;
        let url = format!("{scheme}://:{password}@{place}");
        let files = format!("ca={cert}&cert={cert}&key={key}");
        let count = count_to_300(&format!("{url}?{files}"), Some("door")).await;
        assert_eq!(count, 300);

        for (url, fault) in [
            (format!("{scheme}://:hunter2@{place}?{files}"), "password"),
            (format!("{scheme}://{place}?{files}"), "password"),
            (format!("{url}?cert={cert}&key={key}"), "certificate"),
            (format!("{url}?ca=/no/such.pem"), "/no/such.pem"),
        ] {
            let error = refusal(&url).await;
            assert!(error.to_lowercase().contains(fault), "{fault}: {error}");
        }
        refusal(&format!("{url}?ca={cert}")).await;
    }
}

#[tokio::test]
async fn tls_works_on_a_single_server() {
    let (certificate, port) = (Certificate::new(), Port::reserve().unwrap());
    let redis = redis_with(certificate.config(&port)).await;
    let place = port.address().to_string();
    certificate.check("rediss", redis.password(), &place).await;
}

#[tokio::test]
async fn tls_works_through_a_sentinel() {
    let certificate = Certificate::new();
    let (port, sentinel_port) = (Port::reserve().unwrap(), Port::reserve().unwrap());
    let redis = redis_with(certificate.config(&port)).await;
    let password = redis.password();
    let sentinel = Redis::start_with(RedisSettings {
        password: password.into(),
        config: certificate.config(&sentinel_port)
            + &format!("sentinel monitor main 127.0.0.1 {port} 1\n")
            + &format!("sentinel auth-pass main {password}"),
        sentinel: true,
    });
    let _sentinel = sentinel.await.unwrap();
    let place = format!("{}/main", sentinel_port.address());
    certificate.check("rediss+sentinel", password, &place).await;
}

#[tokio::test]
async fn tls_works_on_a_cluster() {
    let certificate = Certificate::new();
    let (port, bus) = (Port::reserve().unwrap(), Port::reserve().unwrap());
    let config = format!("cluster-enabled yes\ncluster-port {bus}\ncluster-announce-ip 127.0.0.1");
    let node = redis_with(certificate.config(&port) + &config).await;
    let all_slots = ["CLUSTER", "ADDSLOTSRANGE", "0", "16383"];
    node.query::<()>(&all_slots).await.unwrap();
    eventually("the cluster is up", async || {
        let info: String = node.query(&["CLUSTER", "INFO"]).await.unwrap();
        info.contains("cluster_state:ok")
    })
    .await;
    let (password, place) = (node.password(), port.address().to_string());
    certificate.check("rediss+cluster", password, &place).await;
}

//! Unix sockets, passwords and TLS.

use std::fs;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::incident::*;
use crate::support::{Build, Keycase, Outcome, Relay, Server, free_port, newest_build, on_every_build};

#[test]
fn a_unix_socket_works_by_option_and_by_url() {
    let keycase = Keycase::new();
    let socket = keycase.path("redis.sock").display().to_string();
    let _server = busy(&newest_build(), &[&format!("unixsocket {socket}")]);
    for address in [format!("-s {socket}"), format!("-u unix://{socket}")] {
        assert_eq!(keycase.case(&format!("other:1 {address}"))["cause"], "present");
    }
}

#[test]
fn a_hung_servers_full_backlog_cannot_outlast_the_timeout() {
    let keycase = Keycase::new();
    let socket = format!("unixsocket {}", keycase.path("redis.sock").display());
    let server = Server::start(&newest_build(), &[&socket, "tcp-backlog 1"]);
    server.signal("STOP");
    // Each run leaves its connection in the backlog, which holds two.
    for _ in 0..4 {
        let message = keycase.line("why k -s redis.sock -t 0.2").refusal();
        assert!(message.contains("no answer within 200ms"), "{message}");
    }
}

#[test]
fn a_password_comes_from_an_option_the_url_or_the_environment() {
    on_every_build(|build| {
        let server = Server::start(build, &["requirepass p@ss/word", "user app on >other ~* +@all"]);
        let (keycase, port) = (Keycase::new(), server.port);
        let ways = [
            format!("-p {port} -a p@ss/word --no-auth-warning"),
            format!("-u redis://:p%40ss%2Fword@127.0.0.1:{port}"),
            format!("-u redis://p%40ss%2Fword@127.0.0.1:{port}"),
            format!("-u redis://app:other@localhost:{port}/1"),
            format!("-h 127.0.0.1 -p {port} --user app --pass other"),
        ];
        ways.iter().for_each(|way| assert_eq!(keycase.case(&format!("k {way}"))["state"], "absent"));
        Outcome::of(keycase.command().args(["why", "k", "-u", &server.url()]).env("REDISCLI_AUTH", "p@ss/word")).ok();
    });
}

/// A server whose certificate names `cache.example` alone, and that wants a client certificate. Also its TLS port.
fn tls_server(build: &Build, keycase: &Keycase) -> (Server, u16) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    fs::write(keycase.path("ca.pem"), authority.pem()).unwrap();
    for (file, name) in [("server", "cache.example"), ("client", "client.example")] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        fs::write(keycase.path(&format!("{file}.pem")), certificate.pem()).unwrap();
        fs::write(keycase.path(&format!("{file}.key")), key.serialize_pem()).unwrap();
    }
    let port = free_port();
    let files = [("tls-cert-file", "server.pem"), ("tls-key-file", "server.key"), ("tls-ca-cert-file", "ca.pem")];
    let config: Vec<_> = files.iter().map(|(name, file)| format!("{name} {}", keycase.path(file).display())).collect();
    (busy(build, &[&format!("tls-port {port}"), &config.join("\n")]), port)
}

#[test]
fn tls_works_with_a_private_authority_and_through_a_tunnel_and_each_mismatch_names_its_fix() {
    let keycase = Keycase::new();
    let speaks_tls = |build: &Build| {
        let output = std::process::Command::new(build.program("redis-cli")).arg("--help").output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("--tls")
    };
    let build = crate::support::builds().into_iter().rfind(speaks_tls).expect("no build here has TLS");
    let (server, port) = tls_server(&build, &keycase);
    let tunnel = Relay::to(&[port], Duration::ZERO);
    let client = "--cert client.pem --key client.key";
    for way in [
        format!("-p {port} --tls --insecure"),
        format!("-u rediss://127.0.0.1:{} --cacert ca.pem --sni cache.example", tunnel.port),
    ] {
        assert_eq!(keycase.case(&format!("other:1 {way} {client}"))["cause"], "present");
    }
    let mismatches = [
        (format!("-p {port} --tls --sni cache.example {client}"), "--cacert"),
        (format!("-p {port} --cacert ca.pem {client}"), "--sni"),
        (format!("-p {port} --cacert ca.pem --sni cache.example"), "--cert and --key"),
        (format!("-p {port}"), "add --tls"),
        (format!("-p {} --tls -t 1", server.port), "drop --tls"),
        (format!("-p {port} --cacert client.key"), "holds no PEM certificate"),
    ];
    for (way, fix) in mismatches {
        let message = keycase.line(&format!("why k {way}")).refusal();
        assert!(message.contains(fix) && message.lines().count() == 1, "{way}: {message}");
    }
}

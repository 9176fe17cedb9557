//! A stand-in for an identity provider.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::openssl;
use crate::rig::Setup;

pub fn base64url(bytes: impl AsRef<[u8]>) -> String {
    let digits = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let mut text = String::new();
    for chunk in bytes.as_ref().chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*chunk.get(at).unwrap_or(&0)));
        text.extend((0..=chunk.len()).map(|at| char::from(digits[(bits >> (18 - 6 * at)) & 63])));
    }
    text
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Makes an RSA key, and gives its public half.
pub fn key(setup: &Setup, id: &str) -> Value {
    openssl(setup, &format!("genrsa -out {id}.pem 2048"));
    let said = String::from_utf8(openssl(setup, &format!("rsa -in {id}.pem -noout -modulus")));
    let modulus = hex::decode(said.unwrap().trim().trim_start_matches("Modulus=")).unwrap();
    json!({"kty": "RSA", "kid": id, "alg": "RS256", "use": "sig", "n": base64url(modulus), "e": "AQAB"})
}

/// Good claims with some changed. Null removes one.
pub fn claims(changes: &Value) -> String {
    let mut claims = json!({
        "iss": "https://id.example.com", "aud": "pactgate", "exp": now() + 3600,
        "email": "eve@example.com", "email_verified": true,
        "realm": {"roles": ["staff", "other"]}, "team": "blue",
    });
    let all = claims.as_object_mut().unwrap();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    base64url(claims.to_string())
}

/// `how` is the arguments of `openssl dgst`.
pub fn signed(setup: &Setup, header: &Value, changes: &Value, how: &str) -> String {
    let message = format!("{}.{}", base64url(header.to_string()), claims(changes));
    setup.write("message", &message);
    format!("{message}.{}", base64url(openssl(setup, &format!("dgst -binary {how} message"))))
}

pub fn token(setup: &Setup, id: &str, changes: &Value) -> String {
    signed(setup, &json!({"alg": "RS256", "kid": id}), changes, &format!("-sha256 -sign {id}.pem"))
}

/// Serves a key set on loopback.
pub struct Server {
    pub url: String,
    pub body: Mutex<String>,
    pub requests: AtomicUsize,
}

impl Server {
    pub async fn start(body: String) -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/keys", listener.local_addr().unwrap());
        let server = Arc::new(Self { url, body: Mutex::new(body), requests: AtomicUsize::new(0) });
        let serving = Arc::clone(&server);
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                let mut lines = BufReader::new(&mut socket).lines();
                while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
                serving.requests.fetch_add(1, Ordering::SeqCst);
                let body = serving.body.lock().unwrap().clone();
                let reply =
                    format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        server
    }
}

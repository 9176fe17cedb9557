//! A JWT in the place of the password.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use tokio_postgres::Client;

use super::provider::{Server, base64url, claims, key, now, signed, token};
use super::{ended, teams, who};
use crate::rig::{Database, Proxy, Setup, ask, connect, eventually, state};

fn set(key: &Value) -> String {
    json!({"keys": [{"kty": "unheard-of"}, key]}).to_string()
}

async fn trusting() -> (Database, Setup) {
    let (database, mut setup) = teams().await;
    setup.write("keys.json", set(&key(&setup, "one")));
    setup.config["roles"] = json!(["staff"]);
    setup.config["oidc"] = json!({
        "issuer": "https://id.example.com", "audience": "pactgate", "jwks": "keys.json",
        "name_claim": "email", "roles_claim": "realm.roles",
        "attribute_claims": {"team": "team", "level": "level"},
    });
    (database, setup)
}

async fn log_in(proxy: &Proxy, user: &str, password: &str) -> Result<Client, String> {
    let url = proxy.url(user, "postgres").replace("secret", password);
    connect(&url).await.map_err(|error| state(&error))
}

async fn by_key(proxy: &Proxy, id: &str) -> Result<Client, String> {
    log_in(proxy, "anyone", &token(&proxy.setup, id, &json!({}))).await
}

#[tokio::test]
async fn the_principal_comes_from_the_claims_alone() {
    let (_database, mut setup) = trusting().await;
    setup.config["users"]["ana"]["may_act_as"] = json!(["bo"]);
    let proxy = setup.start().await;
    for (changes, rows) in [
        (json!({}), vec!["2"]),
        (json!({"aud": ["other", "pactgate"], "realm": {"roles": "staff"}, "level": 3}), vec!["2"]),
        (json!({"padding": "x".repeat(22_000)}), vec!["2"]),
        (json!({"team": null, "email": "ana"}), vec![]),
    ] {
        let token = token(&proxy.setup, "one", &changes);
        let client = log_in(&proxy, "ana", &token).await.unwrap();
        assert_eq!(who(&client).await, changes["email"].as_str().unwrap_or("eve@example.com"));
        assert_eq!(ask(&client, "select id from t").await.rows(), rows);
        assert_eq!(ask(&client, "set role bo").await.error().0, "42501");
        assert!(!proxy.log().contains(token.rsplit('.').next().unwrap()));
    }
}

#[tokio::test]
async fn a_token_with_any_flaw_is_refused() {
    let (_database, setup) = trusting().await;
    key(&setup, "two");
    let flaws = [
        json!({"iss": "https://other.example.com"}),
        json!({"iss": null}),
        json!({"aud": "other"}),
        json!({"aud": null}),
        json!({"exp": now() - 1}),
        json!({"exp": null}),
        json!({"nbf": now() + 3000}),
        json!({"email": ""}),
        json!({"email": "a\nb"}),
        json!({"email_verified": false}),
        json!({"realm": {"roles": [1]}}),
        json!({"level": "high"}),
        json!({"team": ["red"]}),
    ];
    let mut tokens: Vec<_> = flaws.iter().map(|flaw| token(&setup, "one", flaw)).collect();
    for (algorithm, how) in [
        ("RS256", "-sha256 -sign two.pem"),
        ("RS384", "-sha384 -sign one.pem"),
        ("HS256", "-sha256 -hmac AQAB"),
    ] {
        tokens.push(signed(&setup, &json!({"alg": algorithm, "kid": "one"}), &json!({}), how));
    }
    tokens.push(format!("{}.{}.", base64url(r#"{"alg":"none"}"#), claims(&json!({}))));
    let proxy = setup.start().await;
    for (index, token) in tokens.iter().enumerate() {
        let refusal = log_in(&proxy, &format!("user{index}"), token).await.err();
        assert_eq!(refusal.as_deref(), Some("28P01"), "{index}");
    }
}

#[tokio::test]
async fn passwords_work_beside_tokens() {
    let (_database, mut setup) = trusting().await;
    setup.config["users"]["bo"]["password"] =
        json!(postgres_protocol::password::scram_sha_256(b"a.b.c"));
    let proxy = setup.start().await;
    for (user, password) in [("ana", "secret"), ("bo", "a.b.c")] {
        assert_eq!(who(&log_in(&proxy, user, password).await.unwrap()).await, user);
    }
    for user in ["ana", "bo", "nobody"] {
        assert_eq!(log_in(&proxy, user, "wrong").await.unwrap_err(), "28P01");
    }
}

#[tokio::test]
async fn a_key_file_is_followed_and_a_broken_one_changes_nothing() {
    let (_database, setup) = trusting().await;
    let mut two = key(&setup, "two");
    let proxy = setup.start().await;
    assert!(by_key(&proxy, "one").await.is_ok());
    proxy.setup.write("keys.json", set(&two));
    assert!(by_key(&proxy, "one").await.is_err() && by_key(&proxy, "two").await.is_ok());
    proxy.setup.write("keys.json", "{");
    assert!(by_key(&proxy, "two").await.is_ok());
    two["use"] = json!("enc");
    proxy.setup.write("keys.json", set(&two));
    assert!(by_key(&proxy, "two").await.is_err());
}

#[tokio::test]
async fn a_url_is_fetched_again_for_an_unknown_key() {
    let (_database, mut setup) = trusting().await;
    let server = Server::start(std::fs::read_to_string(setup.path("keys.json")).unwrap()).await;
    setup.config["oidc"]["jwks"] = json!(server.url);
    let proxy = setup.start().await;
    let (first, second) = tokio::join!(by_key(&proxy, "one"), by_key(&proxy, "one"));
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(server.requests.load(Ordering::SeqCst), 1);
    *server.body.lock().unwrap() = set(&key(&proxy.setup, "two"));
    assert!(by_key(&proxy, "two").await.is_ok());
    *server.body.lock().unwrap() = "out of order".to_owned();
    assert!(by_key(&proxy, "one").await.is_err() && by_key(&proxy, "two").await.is_ok());
}

#[tokio::test]
async fn a_connection_ends_with_its_token_or_its_provider() {
    let (_database, setup) = trusting().await;
    let mut proxy = setup.start().await;
    let (lasting, mut brief) = (by_key(&proxy, "one").await.unwrap(), None);
    eventually("a login before the token expires", async || {
        let token = token(&proxy.setup, "one", &json!({"exp": now() + 3}));
        brief = log_in(&proxy, "anyone", &token).await.ok();
        brief.is_some()
    })
    .await;
    ended(&brief.unwrap()).await;
    assert_eq!(who(&lasting).await, "eve@example.com");
    proxy.setup.config["oidc"]["audience"] = json!("other");
    proxy.reloaded(Setup::save).await;
    ended(&lasting).await;
}

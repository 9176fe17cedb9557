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
        (json!({"nbf": now() + 30}), vec!["2"]),
        (json!({"email_verified": null, "xms_edov": true}), vec!["2"]),
        (json!({"aud": null, "client_id": "pactgate", "token_use": "access"}), vec!["2"]),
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
        json!({"exp": now() - 61}),
        json!({"aud": null, "client_id": "other", "token_use": "access"}),
        json!({"events": {"http://schemas.openid.net/event/backchannel-logout": {}}}),
        json!({"realm": null, "_claim_names": {"realm.roles": "source"}}),
        json!({"email_verified": null}),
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
async fn a_key_file_is_followed_and_a_withdrawn_key_ends_its_sessions() {
    let (_database, setup) = trusting().await;
    let mut two = key(&setup, "two");
    let proxy = setup.start().await;
    let first = by_key(&proxy, "one").await.unwrap();
    proxy.setup.write("keys.json", set(&two));
    assert!(by_key(&proxy, "one").await.is_err());
    let second = by_key(&proxy, "two").await.unwrap();
    ended(&first).await;
    assert_eq!(who(&second).await, "eve@example.com");
    proxy.setup.write("keys.json", "{");
    ended(&second).await;
    proxy.setup.write("keys.json", set(&two));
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
        let token = token(&proxy.setup, "one", &json!({"exp": now() - 57}));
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

#[tokio::test]
async fn a_token_cannot_slip_past_a_restriction() {
    let (_database, mut setup) = trusting().await;
    setup.config["roles"] = json!(["staff", "contractor"]);
    setup.config["oidc"]["roles_claim"] = json!("groups");
    setup.config["oidc"]["require_claims"] = json!({"hd": "example.com"});
    let rules = "grants: [{roles: [public]}], restrictions: [{roles: [contractor], rows: id = 1}]";
    let proxy = setup.contract("t", "id; team", rules).start().await;
    for (index, (mut claims, rows)) in [
        (json!({"groups": ["staff", "builders"]}), Some("2")),
        (json!({"groups": ["contractor"]}), Some("1")),
        (json!({"groups": ["Contractor"]}), None),
        (json!({"groups": ["/contractor"]}), None),
        (json!({"groups": ["contracter"]}), None),
        (json!({"hasgroups": true}), None),
        (json!({"_claim_names": {"groups": "source"}}), None),
        (json!({"hd": "example.org"}), None),
        (json!({"hd": null}), None),
    ]
    .into_iter()
    .enumerate()
    {
        claims.as_object_mut().unwrap().entry("hd").or_insert(json!("example.com"));
        let token = token(&proxy.setup, "one", &claims);
        match log_in(&proxy, &format!("user{index}"), &token).await {
            Ok(client) => assert_eq!(
                ask(&client, "select count(*) from t").await.rows(),
                Vec::from_iter(rows),
                "{claims}"
            ),
            Err(state) => assert_eq!((state.as_str(), rows), ("28P01", None), "{claims}"),
        }
    }
}

#[tokio::test]
async fn an_address_that_is_not_verified_is_no_attribute_either() {
    let (_database, mut setup) = trusting().await;
    setup.config["oidc"]["name_claim"] = json!("team");
    setup.config["oidc"]["attribute_claims"] = json!({"team": "email"});
    let proxy = setup.start().await;
    for is_verified in [true, false] {
        let token = token(&proxy.setup, "one", &json!({"email_verified": is_verified}));
        assert_eq!(log_in(&proxy, "anyone", &token).await.is_ok(), is_verified);
    }
}

#[tokio::test]
async fn keys_are_found_by_discovery_and_agents_are_told_the_issuer() {
    let (_database, mut setup) = trusting().await;
    let keys = Server::start(std::fs::read_to_string(setup.path("keys.json")).unwrap()).await;
    let provider = Server::start(String::new()).await;
    *provider.body.lock().unwrap() =
        json!({"issuer": provider.url, "jwks_uri": keys.url}).to_string();
    setup.config["oidc"].as_object_mut().unwrap().remove("jwks");
    setup.config["oidc"]["issuer"] = json!(provider.url);
    setup.config["http"] = json!("127.0.0.1:0");
    let proxy = setup.start().await;
    let token = token(&proxy.setup, "one", &json!({"iss": provider.url}));
    assert_eq!(who(&log_in(&proxy, "anyone", &token).await.unwrap()).await, "eve@example.com");
    let methods = proxy.setup.report(&["audit", "query", "select method from statements"]).1;
    assert_eq!(methods["rows"], json!([["token"]]));

    let (status, body) = proxy.probe("/.well-known/oauth-protected-resource").await;
    let told: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (status, &told["authorization_servers"], &told["resource"]),
        (200, &json!([provider.url]), &json!("http://localhost/mcp"))
    );
}

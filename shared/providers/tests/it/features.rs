//! What a declaration can say, against requests that are put together here.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use hookledger_providers::{Provider, Rejection, Request, Settings, Verified, event_time};
use http::HeaderMap;
use serde_json::{Value, json};

use crate::support::{Delivery, URL, key, now, provider, seconds_later};

fn custom(declaration: &str) -> Result<Provider, String> {
    let custom = Some(toml::from_str(declaration).map_err(|error| error.to_string())?);
    Provider::new("custom", Settings { custom, ..Settings::default() }).map_err(|error| error.to_string())
}

fn hmac(secret: &[u8], message: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(secret).unwrap().chain_update(message).finalize().into_bytes().to_vec()
}

fn ask(
    provider: &Provider,
    secret: &str,
    line: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Verified, Rejection> {
    let (method, query) = line.split_once(' ').unwrap_or((line, ""));
    let headers: HeaderMap =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let request = Request { method, url: &format!("{URL}{query}"), headers: &headers, body: &body.to_owned().into() };
    provider.verify(&request, &[provider.key(secret).unwrap()], now())
}

#[test]
fn basic_authentication_works_however_it_is_declared() {
    let header = |text: &str| format!("basic {}", BASE64_STANDARD.encode(text));
    for signature in ["algorithm = 'basic'", "algorithm = 'token'", "algorithm = 'token', prefix = 'Basic '"] {
        let provider = custom(&format!("signature = {{ from = 'header:authorization', {signature} }}")).unwrap();
        let is_taken =
            |text| ask(&provider, "user:pass:word", "POST", &[("authorization", &header(text))], "{}").is_ok();
        assert_eq!(
            ["user:pass:word", "user:pass", "other:pass:word"].map(is_taken),
            [true, false, false],
            "{signature}"
        );
    }
    let basic = custom("signature = { from = 'header:authorization', algorithm = 'basic' }").unwrap();
    let unencoded = ask(&basic, "user:word", "POST", &[("authorization", "user:word")], "{}");
    assert_eq!(unencoded.unwrap_err().code(), "malformed_signature");
    assert!(provider("postmark").key("password").unwrap_err().to_string().contains("<user>:<password>"));
}

#[test]
fn a_standard_webhooks_secret_works_as_its_sender_shows_it() {
    let (decoded, text) = ([7; 24], "whsec_ovyN6cPrTv56AApvzCaJno08SSmGJmgbWilb33N2JuK");
    let encoded = format!("whsec_{}", BASE64_STANDARD.encode(decoded));
    let versioned = format!("v1,{encoded}");
    for (shown, key) in
        [(&*encoded, &decoded[..]), (&versioned, &decoded), (text, text.as_bytes()), ("polar_whs_a", b"polar_whs_a")]
    {
        let signature = format!("v1,{}", BASE64_STANDARD.encode(hmac(key, "id.1780000000.{}")));
        let headers = [("webhook-id", "id"), ("webhook-timestamp", "1780000000"), ("webhook-signature", &signature)];
        assert!(ask(&provider("standard-webhooks"), shown, "POST", &headers, "{}").is_ok(), "{shown}");
    }
}

#[test]
fn mailguns_inbound_form_verifies_in_either_encoding_and_a_retry_is_the_same_event() {
    let mail = |token: &str, subject: &str, is_multipart: bool| {
        let signature = hex::encode(hmac(b"key", &format!("1780000000{token}")));
        let fields = [("subject", subject), ("timestamp", "1780000000"), ("token", token), ("signature", &signature)];
        let part =
            |(name, value)| format!("--{token}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
        let body = match is_multipart {
            true => format!("{}--{token}--\r\n", fields.map(part).concat()),
            false => form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        };
        let [good, bad] = ["key", "other"].map(|secret| ask(&provider("mailgun"), secret, "POST", &[], &body));
        assert!(bad.unwrap_err().is_mismatch());
        let good = good.unwrap();
        assert!(good.token.is_some() && good.events[0].body == body);
        good.events[0].id.clone()
    };
    assert_eq!(mail("one", "Hi & bye", false), mail("two", "Hi & bye", true));
    assert_ne!(mail("one", "Hi & bye", true), mail("one", "Hi", true));
}

#[test]
fn twilios_short_query_verifies_as_a_rest_api_rewrites_it() {
    let twilio = provider("twilio");
    for (sent, rewritten) in [
        ("?Digits=1&AccountSid=AC1", "?AccountSid=AC1&Digits=1"),
        ("?name=O'Hara", "?name=O%27Hara"),
        ("?b=x%20y&a=%2B1", "?a=%2B1&b=x+y"),
    ] {
        let signed =
            twilio.sign(&twilio.key("token").unwrap(), &format!("{URL}{sent}"), Bytes::new(), "id", now()).unwrap();
        let headers = [("x-twilio-signature", signed.headers["x-twilio-signature"].to_str().unwrap())];
        assert!(ask(&twilio, "token", &format!("GET {rewritten}"), &headers, "").is_ok(), "{sent}");
        assert!(ask(&twilio, "token", &format!("GET {rewritten}1"), &headers, "").is_err(), "{sent}");
    }
}

fn token(header: &Value, claims: &Value) -> String {
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("Bearer {signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac(b"secret", &signed)))
}

#[test]
fn a_jwt_is_held_to_its_algorithm_its_claims_and_its_times() {
    let declared =
        "signature = { from = 'header:authorization', prefix = 'Bearer ' }\njwt.claims = { aud = ['a', 'b'] }";
    let code = |algorithm: &str, claims: Value| {
        let token = token(&json!({ "alg": algorithm }), &claims);
        ask(&custom(declared).unwrap(), "secret", "POST", &[("authorization", &token)], "{}").err().map(|it| it.code())
    };
    let at = |seconds| seconds_later(seconds).as_second();
    assert_eq!(code("HS256", json!({ "aud": ["c", "b"], "exp": at(-300), "nbf": at(300) })), None);
    assert_eq!(code("HS256", json!({ "aud": "c" })), Some("wrong_claim"));
    assert_eq!(code("HS256", json!({})), Some("wrong_claim"));
    assert_eq!(code("HS256", json!({ "aud": "a", "exp": at(-301) })), Some("stale_timestamp"));
    assert_eq!(code("HS256", json!({ "aud": "a", "nbf": at(301) })), Some("future_timestamp"));
    for other in ["none", "HS512", "RS256"] {
        assert_eq!(code(other, json!({ "aud": "a" })), Some("malformed_signature"), "{other}");
    }
}

#[test]
fn a_jwt_may_have_a_longer_hash_or_an_edwards_key() {
    use aws_lc_rs::hmac::{HMAC_SHA384, HMAC_SHA512, Key, sign};
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

    let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    for (algorithm, name) in [("hmac-sha384", "HS384"), ("hmac-sha512", "HS512"), ("ed25519", "EdDSA")] {
        let signed = [json!({ "alg": name }), json!({})].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let signed = signed.join(".");
        let mac = |hash| ("secret".to_owned(), sign(&Key::new(hash, b"secret"), signed.as_bytes()).as_ref().to_vec());
        let (key, signature) = match name {
            "HS384" => mac(HMAC_SHA384),
            "HS512" => mac(HMAC_SHA512),
            _ => (hex::encode(pair.public_key()), pair.sign(signed.as_bytes()).as_ref().to_vec()),
        };
        let declared = format!("signature = {{ algorithm = '{algorithm}', from = 'header:x' }}\njwt = {{}}");
        let is_taken = |signature: &[u8]| {
            let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
            ask(&custom(&declared).unwrap(), &key, "POST", &[("x", &token)], "{}").is_ok()
        };
        assert!(is_taken(&signature) && !is_taken(&vec![1; signature.len()]), "{name}");
    }
}

#[test]
fn hmac_sha384_agrees_with_the_second_case_of_rfc_4231() {
    let provider = custom("signature = { algorithm = 'hmac-sha384', signs = '{body}', from = 'header:x' }").unwrap();
    let tag = "af45d2e376484031617f78d2b58a6b1b9c7ef464f5a01b47e42ec3736322445e8e2240ca5e69e2c78b3239ecfab21649";
    assert!(ask(&provider, "Jefe", "POST", &[("x", tag)], "what do ya want for nothing?").is_ok());
    assert!(ask(&provider, "Jefe", "POST", &[("x", tag)], "what do ya want?").unwrap_err().is_mismatch());
}

#[test]
fn a_probe_is_answered_unchecked_and_is_no_event() {
    let mailchimp = provider("mailchimp");
    for line in ["GET", "GET ?token=other", "GET ?token=secret"] {
        let probed = ask(&mailchimp, "secret", line, &[], "").unwrap();
        assert_eq!((probed.events.len(), probed.answer.unwrap().status.as_u16()), (0, 200), "{line}");
    }
    assert!(ask(&mailchimp, "secret", "POST", &[], "a=1").is_err());
}

#[test]
fn the_key_that_signed_is_named_also_where_each_event_has_its_own_signature() {
    for preset in ["stripe", "adyen"] {
        let mut delivery = Delivery::sample(preset);
        assert_eq!(delivery.verified().key, Some(0));
        delivery.keys.insert(0, key(&delivery.provider, 2));
        assert_eq!(delivery.verified().key, Some(1), "{preset}");
    }
}

#[test]
fn an_unsigned_challenge_cannot_have_an_event_signed() {
    let twitter = provider("twitter");
    let answer = |challenge: &str| ask(&twitter, "secret", &format!("GET ?crc_token={challenge}"), &[], "");
    assert!(answer("%7B%22id%22:1%7D").is_err());
    let proof: Value = serde_json::from_slice(&answer("abc").unwrap().answer.unwrap().body).unwrap();
    let headers = [("x-twitter-webhooks-signature", proof["response_token"].as_str().unwrap())];
    assert!(ask(&twitter, "secret", "POST", &headers, "abc").unwrap_err().is_mismatch());
}

#[test]
fn a_batch_may_be_an_array_lines_or_one_value() {
    let declared =
        "signature = { signs = '{body}', from = 'header:x' }\nbatch = { events = '', lines = true }\nevent.id = '/id'";
    for (body, ids) in [
        ("[{\"id\":1},{\"id\":2}]", "1 2"),
        ("{\"id\":1}\r\n\r\n{\"id\":2}\n", "1 2"),
        ("{\n\"id\":1}", "1"),
        ("{\"id\":1}\n{", ""),
    ] {
        let events = Delivery::by(custom(declared).unwrap(), body).verified().events;
        assert_eq!(events.iter().map(|event| event.id.concat()).collect::<Vec<_>>().join(" "), ids, "{body}");
    }
}

#[test]
fn a_time_is_read_in_every_spelling_that_a_sender_has() {
    for text in [
        "2026-01-05 10:00:00 UTC",
        "2026-01-05 12:00:00 +0200",
        "2026-01-05 12:00:00 +02:00",
        "2026-01-05T10:00:00.000+0000",
        "2026-01-05 10:00:00",
        "Mon, 05 Jan 2026 10:00:00 +0000",
        "Mon, 05 Jan 2026 10:00:00 GMT",
        "1767607200000000",
        "1767607200000000000",
    ] {
        assert_eq!(event_time(text).map(|time| time.as_second()), Some(1_767_607_200), "{text}");
    }
}

#[test]
fn a_declaration_that_would_swallow_events_or_never_end_is_refused() {
    let signs = "signature = { signs = '{body}', from = 'header:x' }";
    for (declared, words) in [
        (format!("{signs}\nhandshakes = [{{ body = '{{proof}}', proof = {{ signs = 'body', encoding = 'hex' }} }}]"), "every event"),
        (
            "signature = { signs = '{body_sha256}', from = 'header:x' }\n[[handshakes]]\nmethod = 'GET'\nsigned = false\n\
             body = '{proof}'\nproof = { signs = 'query:c', encoding = 'hex' }".to_owned(),
            "anyone could have",
        ),
        (format!("{signs}\nprobes = ['POST']"), "no probe"),
        (format!("{signs}\nhandshakes = [{{ body = 'ok' }}]"), "would match every event"),
        (format!("{signs}\nhandshakes = [{{ method = 'GET', body = '{{proof}}' }}]"), "add `proof`"),
        (format!("{signs}\ntimestamp = {{ from = 'timestamp', tolerance = '1m' }}"), "names itself"),
        (format!("{signs}\nevent.tenant = 'query:shop'"), "not signed"),
        ("signature.from = 'claim:/token'\njwt = {}".to_owned(), "its own claims"),
        ("signature.from = 'header:x'\njwt.keys = 'https://a.example'".to_owned(), "public keys"),
        (
            "signature = { algorithm = 'token', from = 'query:token' }\nevent.id = 'query:token'".to_owned(),
            "a credential",
        ),
    ] {
        let error = custom(&declared).unwrap_err();
        assert!(error.contains(words), "{declared}: {error}");
    }
    let error = Provider::new("google-pubsub", Settings::default()).unwrap_err().to_string();
    assert!(error.contains("say which tokens are yours"), "{error}");
}

#[test]
fn a_token_is_never_stored_and_the_rest_of_its_body_is() {
    let part = |name, value| format!("--B\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
    let multipart = |token| format!("{}{}--B--\r\n", part("note", "a&&b&token=c"), part("token", token));
    let in_form = custom("signature = { algorithm = 'token', from = 'form:token' }").unwrap();
    assert_eq!(
        ask(&in_form, "SECRET", "POST", &[], &multipart("SECRET")).unwrap().events[0].body,
        multipart("[secret]")
    );
    assert!(in_form.sign(&in_form.key("SECRET").unwrap(), URL, in_form.sample("1", now()), "1", now()).is_ok());

    let in_document =
        custom("signature = { algorithm = 'token', from = '/token' }\ndocument.from = 'form:data'").unwrap();
    let verified = ask(&in_document, "SECRET", "POST", &[], r#"data={"id":1,"token":"SECRET"}"#).unwrap();
    assert_eq!(verified.events[0].body, r#"{"id":1,"token":"[secret]"}"#);
}

#[test]
fn a_token_with_a_plus_may_be_pasted_into_a_url() {
    let is_taken =
        |query| ask(&provider("mailchimp"), "ab+cd/ef==", &format!("POST ?token={query}"), &[], "a=1").is_ok();
    assert_eq!(["ab+cd/ef==", "ab%2Bcd%2Fef%3D%3D", "ab-cd/ef=="].map(is_taken), [true, true, false]);
}

//! Reading Redis addresses.

use proptest::prelude::*;
use seckill::connection::Address;

use crate::rig::seeded;

#[test]
fn each_form_is_read_and_shown_without_its_login() {
    for (written, shown) in [
        ("redis://localhost", "redis://localhost:6379"),
        (" REDIS://me:p@s/s?@db:7000/3\n", "redis://db:7000/3"),
        ("rediss://:pw@[::1]:7000/?ca=ca.pem", "rediss://[::1]:7000"),
        ("valkey://db", "redis://db:6379"),
        ("redis+cluster://u:pw@a:1, b", "redis+cluster://a:1,b:6379"),
        (
            "rediss+sentinel://:pw@a,b:2/main/4?sentinel_password=other",
            "rediss+sentinel://a:26379,b:2/main/4",
        ),
    ] {
        let address: Address = written.parse().unwrap();
        assert_eq!(address.to_string(), shown);
        assert_eq!(address.url_with_password(), written.trim());
    }
}

#[test]
fn a_malformed_address_gets_an_error_that_names_the_fault() {
    for (written, fault) in [
        ("", "must start with redis://"),
        ("localhost:6379", "must start with redis://"),
        ("postgres://db", "must start with redis://"),
        ("redis+ring://db", "must start with redis://"),
        ("redis://", "host is missing"),
        ("redis+cluster://a,", "host is missing"),
        ("redis://my host", "DNS name or an IP address"),
        ("redis://db:70000", "port must be a number"),
        ("redis://db:0", "port must be a number"),
        ("redis://db/one", "database after the / must be a number"),
        ("redis://a,b", "several hosts need"),
        ("redis://secret@db", ":PASSWORD@"),
        ("redis://:%ff@db", "%25"),
        ("redis+sentinel://a:1", "master's name is missing"),
        ("redis+cluster://a/1", "only database 0"),
        ("redis://db?ca=ca.pem", "need TLS"),
        ("rediss://db?cert=c.pem", "given together"),
        ("redis://db?sentinel_password=x", "need redis+sentinel://"),
        ("redis+sentinel://a/m?sentinel_password=x@y", "%40"),
        ("redis://db?timeout=1", "the only options are"),
    ] {
        let error = written.parse::<Address>().unwrap_err().to_string();
        assert!(error.contains(fault), "{written}: {error}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_password_is_ever_shown(
        scheme in "(rediss?(\\+sentinel|\\+cluster)?|http)://",
        user in "[a-z]{0,3}",
        password in "[ -~]{0,4}SECRET[ -~]{0,4}",
        rest in "@([a-z.]{0,4}(:[0-9]{0,5})?,?){1,2}(/[a-z0-9]{0,3})?",
    ) {
        let shown = match format!("{scheme}{user}:{password}{rest}").parse::<Address>() {
            Ok(address) => format!("{address} {address:?}"),
            Err(error) => format!("{error} {error:?}"),
        };
        prop_assert!(!shown.contains("SECRET"), "{shown}");
    }

    #[test]
    fn what_is_shown_reads_back_the_same(
        text in "rediss?(\\+sentinel|\\+cluster)?://[\\[\\]ab1:,/@?=é ]{0,12}",
    ) {
        if let Ok(address) = text.parse::<Address>() {
            let again: Address = address.to_string().parse().unwrap();
            prop_assert_eq!(again.to_string(), address.to_string());
        }
    }
}

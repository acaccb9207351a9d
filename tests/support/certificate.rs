//! A self-signed certificate for 127.0.0.1, which servers and clients both present and trust.

use std::process::Command;

use seckill::internal::stack::Folder;

/// The paths of its two files.
pub struct Certificate {
    pub cert: String,
    pub key: String,
    _folder: Folder,
}

impl Certificate {
    pub fn new() -> Self {
        let folder = Folder::throwaway().unwrap();
        let [cert, key] = ["cert", "key"].map(|name| format!("{}/{name}", folder.path().display()));
        let made = Command::new("openssl")
            .args("req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 2".split(' '))
            .args(["-addext", "subjectAltName=IP:127.0.0.1"])
            .args(["-addext", "basicConstraints=critical,CA:FALSE"])
            .args(["-config", "/dev/null", "-out", &cert, "-keyout", &key])
            .output();
        let made = made.expect("this test makes its certificate with openssl");
        assert!(made.status.success(), "{made:?}");
        Self {
            cert,
            key,
            _folder: folder,
        }
    }
}

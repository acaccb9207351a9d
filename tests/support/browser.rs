//! A real headless Chromium, driven through chromedriver.
//!
//! Without `chromedriver` on the `PATH`, a test says that it was left out and passes, unless
//! `SECKILL_BROWSER=required`. `SECKILL_AXE` names axe-core's `axe.min.js`, and
//! `SECKILL_SCREENSHOTS` a folder for a picture of each page that is inspected.

use std::{
    env,
    ops::Deref,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use fantoccini::{Client, ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use seckill::internal::stack::{Folder, Port};
use serde_json::{Value, json};

use super::eventually;

pub const PHONE: (u32, u32) = (390, 844);
pub const LAPTOP: (u32, u32) = (1440, 900);

/// Ends chromedriver and every browser process once its standard input closes, however we end.
const DRIVER: &str = r#"chromedriver --port="$1" & read _; kill -s KILL 0"#;

/// One visitor, with cookies of their own.
pub struct Browser {
    client: Client,
    driver: Child,
    port: Port,
    _profile: Folder,
}

impl Browser {
    /// `None` if this machine has no browser.
    pub async fn start() -> Option<Self> {
        if !super::is_installed("chromedriver", "SECKILL_BROWSER") {
            return None;
        }
        let (port, profile) = (Port::reserve().unwrap(), Folder::throwaway().unwrap());
        let driver = Command::new("/bin/sh")
            .args(["-c", DRIVER, "driver", &port.to_string()])
            .env("TMPDIR", profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let listens = async || std::net::TcpStream::connect(port.address()).ok();
        eventually("chromedriver listens", listens).await;

        let mut flags = Vec::from_iter(
            "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server --disable-sync \
             --disable-background-networking --disable-component-update --disable-dev-shm-usage \
             --hide-scrollbars".split(' '),
        );
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wishes = json!({"goog:chromeOptions": {"args": flags}});
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(wishes.as_object().unwrap().clone())
            .connect(&format!("http://{}", port.address()))
            .await
            .unwrap();
        let browser = Self {
            client,
            driver,
            port,
            _profile: profile,
        };
        browser.resize(LAPTOP).await;
        Some(browser)
    }

    pub async fn open(&self, url: &str) {
        self.goto(url).await.unwrap();
    }

    /// Waits for the element to be there.
    pub async fn element(&self, css: &str) -> Element {
        eventually(&format!("{css} appears"), async || {
            self.find(Locator::Css(css)).await.ok()
        })
        .await
    }

    pub async fn click(&self, css: &str) {
        let click = async || self.find(Locator::Css(css)).await.ok()?.click().await.ok();
        eventually(&format!("{css} is clicked"), click).await;
    }

    /// Replaces what the field holds.
    pub async fn fill(&self, css: &str, text: &str) {
        let field = self.element(css).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    pub async fn text(&self, css: &str) -> String {
        let text = async || self.find(Locator::Css(css)).await.ok()?.text().await.ok();
        eventually(&format!("{css} is read"), text).await
    }

    /// Waits for the element to show the words.
    pub async fn sees(&self, css: &str, words: &str) {
        let shows = async || self.text(css).await.contains(words).then_some(());
        eventually(&format!("{css} shows {words:?}"), shows).await;
    }

    /// Runs the body of a function in the page, and awaits what it returns.
    pub async fn run(&self, script: &str) -> Value {
        self.execute(script, Vec::new()).await.unwrap()
    }

    pub async fn resize(&self, (width, height): (u32, u32)) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size)
            .await;
    }

    pub async fn turn_scripts_off(&self) {
        self.devtools(
            "Emulation.setScriptExecutionDisabled",
            json!({"value": true}),
        )
        .await;
    }

    pub async fn devtools(&self, command: &str, params: Value) {
        let session = self.session_id().await.unwrap().unwrap();
        let path = format!("/session/{session}/goog/cdp/execute");
        let request = super::Client::new(&format!("http://{}", self.port.address()))
            .anonymous(reqwest::Method::POST, &path)
            .body(json!({"cmd": command, "params": params}).to_string());
        let reply = super::Reply::to(request).await;
        assert_eq!(reply.status, 200, "{reply:?}");
    }

    /// Checks the page on a phone in the dark and on a laptop in the light: nothing may stick out
    /// sideways, and axe-core may find nothing serious. It leaves the window at a laptop's size.
    pub async fn inspect(&self, name: &str) {
        for (size, scheme) in [(PHONE, "dark"), (LAPTOP, "light")] {
            let features = json!({"features": [
                {"name": "prefers-color-scheme", "value": scheme},
                {"name": "prefers-reduced-motion", "value": "reduce"},
            ]});
            self.devtools("Emulation.setEmulatedMedia", features).await;
            self.resize(size).await;
            if let Some(folder) = env::var_os("SECKILL_SCREENSHOTS") {
                let file = Path::new(&folder).join(format!("{name}-{}.png", size.0));
                std::fs::write(file, self.screenshot().await.unwrap()).unwrap();
            }
            let width = self
                .run("return document.documentElement.scrollWidth")
                .await;
            assert_eq!(width, size.0, "{name} is wider than the window");
            if let Some(axe) = env::var_os("SECKILL_AXE") {
                if self.run("return !window.axe").await == true {
                    self.run(&std::fs::read_to_string(axe).unwrap()).await;
                }
                assert_eq!(
                    self.run(SERIOUS_FINDINGS).await,
                    json!([]),
                    "{name}, {scheme}"
                );
            }
        }
    }
}

const SERIOUS_FINDINGS: &str = "
    return axe.run({resultTypes: ['violations'], preload: false}).then(({violations}) => violations
        .filter(({impact}) => impact === 'serious' || impact === 'critical')
        .flatMap(({id, nodes}) => nodes.map(({html}) => `${id}: ${html}`)))";

impl Deref for Browser {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        _ = self.driver.wait();
    }
}

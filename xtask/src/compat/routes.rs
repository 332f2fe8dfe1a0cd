//! Asks a running gateway which routes it has.
//!
//! Each path gets an `OPTIONS` request, which no route takes. The router then answers 405 with the path's methods in
//! `Allow`, or 404 if there is no such path. So no handler runs, and a handler's own 404 is never taken for the router's.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read as _, Write as _},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

const TOKEN: &str = "test-token";
/// How long the gateway may take to start, or to answer.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Ends the gateway when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // It may have exited already.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Returns those of `routes` that `claw gateway` does not serve.
pub(super) fn lost(claw: &Path, routes: &BTreeSet<String>) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    // No model is asked, but without one in the config the gateway would choose its own.
    let provider = TcpListener::bind("127.0.0.1:0")?;
    let config = json!({
        "gateway": {"listen": "127.0.0.1:0", "token": TOKEN, "data_dir": "data", "log_level": "error"},
        "providers": {"test": {"base_url": format!("http://{}/v1", provider.local_addr()?)}},
        "agents": {"defaults": {"model": "test/model"}},
    });
    let file = folder.path().join("claw.yaml");
    fs::write(&file, config.to_string())?;
    let mut command = Command::new(claw);
    command.arg("gateway").arg("--config").arg(&file).stdout(Stdio::null());
    let mut gateway = Running(command.spawn().context("cannot run the gateway")?);
    let address = address(&mut gateway, &folder.path().join("data/gateway.json"))?;

    let mut lost = Vec::new();
    for route in routes {
        let (method, path) = route.split_once(' ').context("a route is `METHOD /path`")?;
        if !allows(&send_options(&address, &path.replace(['{', '}'], ""))?, method) {
            lost.push(format!("the route `{route}`"));
        }
    }
    Ok(lost)
}

/// Waits until the gateway has written where it listens.
fn address(gateway: &mut Running, file: &Path) -> Result<String> {
    let began = Instant::now();
    loop {
        let written =
            fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        if let Some(address) = written.as_ref().and_then(|endpoint| endpoint["address"].as_str()) {
            return Ok(address.to_owned());
        }
        ensure!(gateway.0.try_wait()?.is_none(), "the gateway exited while starting");
        ensure!(began.elapsed() < TIMEOUT, "the gateway did not start");
        thread::sleep(Duration::from_millis(50));
    }
}

fn send_options(address: &str, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let request = format!(
        "OPTIONS {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response).with_context(|| format!("no answer for {path}"))?;
    Ok(response)
}

fn allows(response: &str, method: &str) -> bool {
    let headers = response.lines().take_while(|line| !line.is_empty());
    headers
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| name.eq_ignore_ascii_case("allow"))
        .any(|(_, methods)| methods.split(',').any(|allowed| allowed.trim() == method))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_needs_both_its_path_and_its_method() {
        let known = "HTTP/1.1 405 Method Not Allowed\r\nallow: GET,HEAD,PUT\r\n\r\nallow: POST";
        assert!(allows(known, "GET") && allows(known, "PUT"));
        assert!(!allows(known, "POST"));
        assert!(!allows("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n", "GET"));
    }
}

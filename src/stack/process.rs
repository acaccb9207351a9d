//! A child process that cannot outlive this one.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

/// Reads a pipe whose other end only we have. However we end, the pipe closes, and the watcher signals its
/// own process group, which the child has joined. `CONT` lets a frozen child act on the signal.
const WATCHER: &str = r#"trap '' HUP INT QUIT; read _; kill -s "$1" 0; kill -s CONT 0"#;

#[derive(Debug)]
pub(super) struct Process {
    child: Child,
    watcher: Child,
    /// The child and its own children, while they are frozen.
    frozen: Vec<Pid>,
    stop: Signal,
}

impl Process {
    /// Runs `command`, which is sent `stop` on drop or when this process dies.
    pub fn spawn(mut command: Command, stop: Signal) -> io::Result<Self> {
        let mut watcher = Command::new("/bin/sh")
            .args([
                "-c",
                WATCHER,
                "seckill-watcher",
                &stop.as_str()["SIG".len()..],
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let child = command
            .process_group(pid(&watcher).as_raw())
            .spawn()
            .inspect_err(|_| {
                let _ = watcher.wait();
            })?;
        Ok(Self {
            child,
            watcher,
            frozen: Vec::new(),
            stop,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn freeze(&mut self) {
        self.freeze_one(pid(&self.child));
    }

    /// Postgres gives each connection a process in a group of its own.
    pub fn freeze_children(&mut self) -> io::Result<()> {
        let listing = Command::new("pgrep")
            .arg("-P")
            .arg(self.id().to_string())
            .output()?;
        for child in String::from_utf8_lossy(&listing.stdout)
            .lines()
            .flat_map(str::parse)
        {
            self.freeze_one(Pid::from_raw(child));
        }
        Ok(())
    }

    fn freeze_one(&mut self, pid: Pid) {
        if self.exit_status().is_none() && kill(pid, Signal::SIGSTOP).is_ok() {
            self.frozen.push(pid);
        }
    }

    pub fn thaw(&mut self) {
        for pid in self.frozen.drain(..).rev() {
            let _ = kill(pid, Signal::SIGCONT);
        }
    }

    pub fn stop_with(mut self, signal: Signal) {
        self.stop = signal;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = killpg(pid(&self.watcher), self.stop);
        self.thaw();
        let _ = self.child.wait();
        let _ = self.watcher.wait();
    }
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

//! Where the Redis and Postgres programs are: the user's own folder, or the cache.

use std::{
    env,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

/// A folder with `redis-server`, `postgres` and `initdb` in it.
#[derive(Debug)]
pub struct Programs(PathBuf);

impl Programs {
    /// The folder that `SECKILL_PROGRAMS` names, or else our own, downloaded on first use.
    pub async fn get() -> Result<Self> {
        match setting("SECKILL_PROGRAMS")? {
            Some(folder) => Ok(Self(folder)),
            #[cfg(feature = "download")]
            None => Ok(Self(super::download::programs().await?)),
            #[cfg(not(feature = "download"))]
            None => anyhow::bail!(
                "this build cannot download Redis and Postgres: set SECKILL_PROGRAMS to a folder \
                 with redis-server, postgres and initdb in it"
            ),
        }
    }

    pub fn path(&self, program: &str) -> Result<PathBuf> {
        let path = self.0.join(program);
        ensure!(
            path.is_file(),
            "{} is missing: SECKILL_PROGRAMS should name a folder with redis-server, postgres and initdb in it",
            path.display()
        );
        Ok(path)
    }
}

fn setting(name: &str) -> Result<Option<PathBuf>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    Ok(value.map(std::path::absolute).transpose()?)
}

fn cache() -> Result<PathBuf> {
    Ok(match setting("SECKILL_CACHE")? {
        Some(folder) => folder,
        // Postgres then runs as `nobody`, who cannot enter root's home.
        None if geteuid().is_root() => "/var/cache/seckill".into(),
        None => dirs::cache_dir()
            .context("no home folder: set SECKILL_CACHE to a folder")?
            .join("seckill"),
    })
}

/// The cache's folder `name`, which `fill` creates the first time, in one process only. A folder
/// left half filled is filled again.
pub(super) async fn prepare_once<F>(name: &str, fill: impl FnOnce(PathBuf) -> F) -> Result<PathBuf>
where
    F: Future<Output = Result<()>>,
{
    let cache = cache()?;
    let (folder, ready) = (cache.join(name), cache.join(format!("{name}.ready")));
    let is_ready = || ready.exists() && folder.exists();
    if is_ready() {
        return Ok(folder);
    }
    let open = || {
        if !cache.exists() {
            fs::create_dir_all(&cache)?;
            fs::set_permissions(&cache, Permissions::from_mode(0o755))?;
        }
        File::create(cache.join(format!("{name}.lock")))
    };
    let lock = open().with_context(|| {
        format!(
            "cannot write in {} (SECKILL_CACHE names another folder)",
            cache.display()
        )
    })?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    if !is_ready() {
        let _ = fs::remove_file(&ready);
        let _ = fs::remove_dir_all(&folder);
        fill(folder.clone()).await?;
        File::create(&ready)?;
    }
    Ok(folder)
}

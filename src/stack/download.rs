//! Installs Redis and Postgres from conda-forge into the cache.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::stat::{Mode, umask};
use rattler::{install::Installer, package_cache::PackageCache};
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, RepoDataRecord, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackageOverrides, VirtualPackages};

use super::programs::prepare_once;

const PACKAGES: [&str; 2] = ["redis-server 8.*", "postgresql 18.*"];
const FOLDER: &str = "redis-8-postgres-18";

/// The folder of programs, installed first if this is their first use.
pub(super) async fn programs() -> Result<PathBuf> {
    let prefix = prepare_once(FOLDER, async |prefix| {
        eprintln!(
            "Downloading Redis and Postgres, once, into {}",
            prefix.display()
        );
        // Under root, Postgres runs as `nobody`, who must be able to read it all.
        let mask = umask(Mode::from_bits_truncate(0o022));
        // The solver's futures cannot move between threads, so they get one to themselves.
        let runtime = tokio::runtime::Handle::current();
        let installed =
            tokio::task::spawn_blocking(move || runtime.block_on(install(&prefix))).await;
        umask(mask);
        installed?.map_err(|error| {
            anyhow!(
                "cannot download Redis and Postgres from conda-forge ({}): check the network, or set \
                 SECKILL_PROGRAMS to a folder with your own redis-server, postgres and initdb",
                error.root_cause()
            )
        })
    });
    Ok(prefix.await?.join("bin"))
}

async fn install(prefix: &Path) -> Result<()> {
    #[allow(deprecated, reason = "ring builds in seconds and needs no CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let patience = Duration::from_secs(30);
    let client = reqwest::Client::builder()
        .connect_timeout(patience)
        .read_timeout(patience)
        .build()?;
    std::fs::create_dir_all(prefix)?;
    let downloads = tempfile::tempdir_in(prefix)?;

    let style =
        ProgressStyle::with_template("{spinner} {msg:24} {bar:30} {bytes} of {total_bytes}")?;
    let bar = ProgressBar::new(0)
        .with_style(style)
        .with_message("Choosing packages");
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let records = choose(&client, downloads.path()).await?;

    let size = |record: &RepoDataRecord| record.package_record.size.unwrap_or(0);
    bar.set_message("Downloading");
    bar.set_length(records.iter().map(size).sum());
    let packages = PackageCache::new(downloads.path().join("packages"));
    stream::iter(&records)
        .map(async |record| {
            let (key, url) = (&record.package_record, record.url.clone());
            packages
                .get_or_fetch_from_url(key, url, client.clone().into(), None, None)
                .await?;
            bar.inc(size(record));
            anyhow::Ok(())
        })
        .buffer_unordered(6)
        .try_collect::<()>()
        .await?;

    bar.set_message("Installing");
    Installer::new()
        .with_download_client(client)
        .with_package_cache(packages)
        .install(prefix, records)
        .await?;
    Ok(())
}

/// The two servers and the libraries they need, in versions that run on this machine.
async fn choose(client: &reqwest::Client, cache: &Path) -> Result<Vec<RepoDataRecord>> {
    let channel = Channel::from_str(
        "conda-forge",
        &ChannelConfig::default_with_root_dir(cache.into()),
    )?;
    let platform = Subdir::current().context("conda-forge has no builds for this machine")?;
    let specs = PACKAGES
        .iter()
        .map(|spec| spec.parse())
        .collect::<Result<Vec<MatchSpec>, _>>()?;
    let gateway = Gateway::builder()
        .with_client(client.clone())
        .with_cache_dir(cache)
        .finish();
    let offered = gateway
        .query([channel], [platform, Subdir::NoArch], specs.clone())
        .recursive(true)
        .await?;
    let machine = VirtualPackages::detect(&VirtualPackageOverrides::default(), None)?;
    let virtual_packages = machine.into_generic_virtual_packages().collect();
    Ok(Solver
        .solve(SolverTask {
            specs,
            virtual_packages,
            ..SolverTask::from_iter(&offered)
        })?
        .records)
}

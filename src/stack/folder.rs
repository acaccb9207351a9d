//! Folders for a service's data and log, each used by one process at a time.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::unistd::geteuid;

const THROWAWAY: &str = "seckill-throwaway-";
/// So many random hexadecimal digits follow that in a name.
const RANDOM_DIGITS: usize = 12;
/// The mode of a folder that we make: others can neither list nor change it. They can pass through,
/// because under root Postgres runs as another user.
const PASS_THROUGH: u32 = 0o711;

/// A locked folder. A throwaway one is removed on drop, or by a later run if this one is killed.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    kept: bool,
    lock: File,
}

impl Folder {
    pub fn throwaway() -> Result<Self> {
        let parent = std::env::temp_dir();
        remove_abandoned(&parent);
        let fresh = tempfile::tempdir_in(&parent).context("cannot use the folder in TMPDIR")?;
        fs::set_permissions(fresh.path(), Permissions::from_mode(PASS_THROUGH))?;
        let mut folder = Self::kept(fresh.path())?;
        // It takes its name only once it is locked, so nobody can think it abandoned.
        let path = parent.join(format!("{THROWAWAY}{}", &super::secret()[..RANDOM_DIGITS]));
        fs::rename(fresh.keep(), &path)?;
        (folder.path, folder.kept) = (std::path::absolute(path)?, false);
        Ok(folder)
    }

    /// Creates the folder if need be, and leaves it in place on drop. One that exists keeps its mode.
    pub fn kept(path: &Path) -> Result<Self> {
        let open = || {
            if !path.is_dir() {
                fs::create_dir_all(path)?;
                fs::set_permissions(path, Permissions::from_mode(PASS_THROUGH))?;
            }
            File::open(path)
        };
        let lock = open().with_context(|| format!("cannot use the folder {}", path.display()))?;
        lock.try_lock()
            .ok()
            .with_context(|| format!("{} is in use by another seckill", path.display()))?;
        Ok(Self {
            path: std::path::absolute(path)?,
            kept: true,
            lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_kept(&self) -> bool {
        self.kept
    }

    pub(super) fn close_to_others(&self) -> Result<()> {
        Ok(fs::set_permissions(
            &self.path,
            Permissions::from_mode(0o700),
        )?)
    }

    /// Opens a file for appending that only this user can read.
    pub(super) fn private_file(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path);
        file.with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.kept {
            let _ = fs::remove_dir_all(&self.path);
        }
        // Closing is not enough while a child that another thread is starting shares the file.
        let _ = self.lock.unlock();
    }
}

/// A lock ends with its process, so a throwaway folder that we can lock has no owner left.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if is_throwaway(&entry.file_name().to_string_lossy())
            && entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw())
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_throwaway(name: &str) -> bool {
    name.strip_prefix(THROWAWAY).is_some_and(|digits| {
        digits.len() == RANDOM_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    })
}

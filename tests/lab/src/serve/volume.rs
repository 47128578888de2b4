//! A folder that changes as a mounted ConfigMap or Secret does.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::lab::Lab;

/// The link through which every file is reached.
const DATA: &str = "..data";

/// A folder whose files all change at once, by the kubelet's swap of one symlink.
pub struct Volume(PathBuf);

impl Lab {
    /// A volume that commands can name as `name`. It exists once it has been given files.
    pub fn volume(&self, name: &str) -> Volume {
        Volume(self.folder().join(name))
    }
}

impl Volume {
    /// Replaces the contents with these files, each a name and its bytes.
    pub fn publish(&self, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) {
        self.swap(files).unwrap_or_else(|error| panic!("cannot update {}: {error}", self.0.display()));
    }

    /// The steps of Kubernetes' `AtomicWriter`.
    fn swap(&self, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> io::Result<()> {
        let (data, next_data) = (self.0.join(DATA), self.0.join("..data_tmp"));
        let old = fs::read_link(&data).ok();
        let new = format!("..{:016x}", fastrand::u64(..));
        fs::create_dir_all(self.0.join(&new))?;
        for (name, contents) in files {
            fs::write(self.0.join(&new).join(name), contents)?;
        }
        symlink(&new, &next_data)?;
        fs::rename(&next_data, &data)?;
        for (name, _) in files {
            let link = self.0.join(name);
            if !link.is_symlink() {
                symlink(Path::new(DATA).join(name), link)?;
            }
        }
        old.map_or(Ok(()), |old| fs::remove_dir_all(self.0.join(old)))
    }
}

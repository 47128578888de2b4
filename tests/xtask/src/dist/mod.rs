//! The files of a release. Nothing in them depends on the time, the user or the order of a folder.

mod archive;
mod chart;
mod image;
mod krew;
mod platform;
mod release;
mod tarball;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use self::archive::Archive;
use self::release::Release;
use crate::cache::sha256;
use crate::workspace::Workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Args, Default)]
pub struct Options {
    /// Where the release will be published, unless Cargo.toml says so. The krew manifest needs it
    #[arg(long, value_name = "URL", value_parser = release::repository)]
    repository: Option<String>,
    /// Where the image will be pushed, such as registry.example.com/bailiff. It becomes the chart's default
    #[arg(long, value_name = "NAME", value_parser = release::image)]
    image: Option<String>,
    /// Make only this machine's archive
    #[arg(long)]
    only_archive: bool,
    /// Build nothing, and take the archives of several machines from this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "only_archive")]
    archives: Option<PathBuf>,
    /// Go on although there are changes that have not been committed
    #[arg(long)]
    allow_dirty: bool,
}

/// A release of the working tree, for tests to try.
pub struct Trial {
    pub archive: PathBuf,
    pub chart: PathBuf,
    pub image: PathBuf,
}

/// Makes the release in `target/dist`.
pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    make(workspace, options, &workspace.target().join("dist"))
}

/// Makes a release whose image is `localhost/bailiff`, and leaves `target/dist` alone.
pub fn trial(workspace: &Workspace) -> Result<Trial> {
    let folder = workspace.target().join("dist-trial");
    make(workspace, &Options { allow_dirty: true, ..Options::default() }, &folder)?;
    Ok(Trial {
        archive: folder.join(platform::Platform::own()?.archive_name()),
        chart: folder.join(chart::file_name()),
        image: folder.join(image::file_name()),
    })
}

fn make(workspace: &Workspace, options: &Options, folder: &Path) -> Result<()> {
    let release = Release::describe(workspace, options)?;
    let archives = match &options.archives {
        Some(folder) => Archive::read_all(folder)?,
        None => vec![Archive::build(workspace, &release)?],
    };

    let mut files = BTreeMap::new();
    if !options.only_archive {
        files.insert(chart::file_name(), chart::package(workspace, &release)?);
        match image::layout(&release, &archives)? {
            Some(layout) => files.extend([(image::file_name(), layout)]),
            None => eprintln!("warning: there is no image, since no archive is for Linux"),
        }
        match krew::manifest(&release, &archives)? {
            Some(manifest) => files.extend([(krew::FILE_NAME.to_owned(), manifest.into_bytes())]),
            None => eprintln!("warning: there is no krew manifest, since that needs --repository"),
        }
    }
    files.extend(archives.into_iter().map(|archive| (archive.platform.archive_name(), archive.bytes)));
    let sums: Vec<_> = files.iter().map(|(name, bytes)| format!("{}  {name}\n", sha256(bytes))).collect();
    files.insert("SHA256SUMS".to_owned(), sums.concat().into_bytes());
    store(&files, folder).with_context(|| format!("cannot write in {}", folder.display()))
}

/// Makes `files` the only ones in `folder`.
fn store(files: &BTreeMap<String, Vec<u8>>, folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::write(&path, bytes)?;
        eprintln!("Wrote {} ({} bytes)", path.display(), bytes.len());
    }
    Ok(())
}

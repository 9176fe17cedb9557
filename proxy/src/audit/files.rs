//! Where things are under `state/audit`, and how they get there durably.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::config::Config;

/// From this many files on, one sync of their file system costs less than a sync of each.
pub(super) const MANY: usize = 256;

/// One file of a chain, as long as it was when listed.
pub struct Log {
    pub number: u64,
    pub path: PathBuf,
    pub length: u64,
}

impl Log {
    /// Each line from `offset` on, with its line break. Only the last can lack one.
    pub fn lines(&self, offset: u64) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        let mut reader = BufReader::new(file.take(self.length.saturating_sub(offset)));
        Ok(std::iter::from_fn(move || {
            let mut line = Vec::new();
            reader.read_until(b'\n', &mut line).map(|read| (read > 0).then_some(line)).transpose()
        }))
    }
}

pub fn folder(config: &Config) -> PathBuf {
    config.state.join("audit")
}

pub fn log(folder: &Path, replica: &str, number: u64) -> PathBuf {
    folder.join(format!("{replica}-{number:06}.jsonl"))
}

pub fn checkpoint(folder: &Path, replica: &str) -> PathBuf {
    folder.join(format!("{replica}.checkpoint"))
}

/// The files of each replica, in order. A replica that has only a checkpoint is listed too.
pub fn chains(folder: &Path) -> io::Result<BTreeMap<String, Vec<Log>>> {
    let mut chains = BTreeMap::<String, Vec<Log>>::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        if let Some(replica) = name.strip_suffix(".checkpoint") {
            chains.entry(replica.to_owned()).or_default();
        } else if let Some((replica, number)) =
            name.strip_suffix(".jsonl").and_then(|stem| stem.rsplit_once('-'))
            && let Ok(number) = number.parse()
        {
            let log = Log { number, path: path.clone(), length: 0 };
            chains.entry(replica.to_owned()).or_default().push(log);
        }
    }
    for logs in chains.values_mut() {
        logs.sort_by_key(|log| log.number);
        // Newest first: once a file has a byte, a running proxy has finished with those before it.
        for log in logs.iter_mut().rev() {
            log.length = fs::metadata(&log.path)?.len();
        }
    }
    Ok(chains)
}

/// The latest checkpoint of each replica.
pub fn checkpoints(folder: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "checkpoint") {
            lines.extend(read_if_present(&path)?);
        }
    }
    Ok(lines)
}

pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Opens or creates a file that only its owner can read.
pub fn append_to(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.append(true).create(true).open(path)?;
    sync_name(path)?;
    Ok(file)
}

/// Creates a folder that only its owner can enter, unless it exists.
pub fn make_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    sync_name(path)
}

/// Writes a file so that after a crash it is either as it was or whole.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    beside(path, bytes)?.persist(path)?;
    sync_name(path)
}

/// As [`replace`] for several files of one folder, each with its name.
pub(super) fn replace_all(folder: &Path, files: &[(String, &[u8])]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if files.len() >= MANY {
        return replace_many(folder, files);
    }
    for (name, bytes) in files {
        let path = folder.join(name);
        beside(&path, bytes)?.persist(&path)?;
    }
    // Also with none to write, since an earlier try may have ended before this.
    sync_folder(folder)
}

/// No file gets its name until all are on disk.
#[cfg(target_os = "linux")]
fn replace_many(folder: &Path, files: &[(String, &[u8])]) -> io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;

    // Opened first, since a sync reports only the failures that follow the opening.
    let handle = File::open(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    for (name, bytes) in files {
        let path = staging.path().join(name);
        File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(bytes)?;
    }
    rustix::fs::syncfs(&handle)?;
    for (name, _) in files {
        fs::rename(staging.path().join(name), folder.join(name))?;
    }
    staging.close()?;
    handle.sync_all()
}

/// Writes a file unless it exists. Of several processes that try at once, one makes it.
pub fn create_if_absent(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match beside(path, bytes)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => sync_name(path),
    }
}

/// A temporary file that only its owner can read, on disk.
fn beside(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_name(path: &Path) -> io::Result<()> {
    sync_folder(parent(path))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

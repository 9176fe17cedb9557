//! Notices changed files, and tells one that was moved into place, and so is whole, from one that
//! is being written where it stands.
//!
//! Changes are found by polling, which also works on network mounts. Linux's events only add the
//! word that a file was renamed, which its times cannot show if that followed its writing at once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files::{Stamp, stamp};

/// How the files have changed since the last look.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    None,
    /// Each one that changed was moved into place.
    Whole,
    /// One was written in place or removed, and more may follow.
    Unsettled,
}

#[derive(Default)]
pub(super) struct Arrivals {
    seen: HashMap<PathBuf, Seen>,
    events: events::Events,
    /// What was moved into place before the last look and before the one before it.
    moved: [HashSet<PathBuf>; 2],
}

struct Seen {
    stamp: Option<Stamp>,
    /// Where its symbolic links led.
    real: Option<PathBuf>,
    is_whole: bool,
}

impl Arrivals {
    /// Compares the files with the last look. `roots` are the folders in which new ones may appear.
    pub fn look(&mut self, paths: Vec<PathBuf>, roots: &[PathBuf]) -> Change {
        let parents = paths.iter().chain(roots).filter_map(|path| path.parent());
        self.events.watch(parents.chain(roots.iter().map(PathBuf::as_path)).collect());
        let stamps: Vec<_> = paths.into_iter().map(|path| (stamp(&path), path)).collect();
        self.moved = [HashSet::new(), std::mem::take(&mut self.moved[0])];
        for (path, was_moved) in self.events.take() {
            self.moved[1].remove(&path);
            if was_moved {
                self.moved[0].insert(path)
            } else {
                self.moved[0].remove(&path)
            };
        }
        let mut before = std::mem::take(&mut self.seen);
        let mut change = Change::None;
        for (stamp, path) in stamps {
            if self.seen.contains_key(&path) {
                continue;
            }
            let seen = match before.remove(&path) {
                Some(seen) if seen.stamp == stamp => seen,
                earlier => {
                    let seen = self.arrival(&path, stamp, earlier);
                    change =
                        change.max(if seen.is_whole { Change::Whole } else { Change::Unsettled });
                    seen
                }
            };
            self.seen.insert(path, seen);
        }
        if before.is_empty() { change } else { Change::Unsettled }
    }

    fn arrival(&self, path: &Path, stamp: Option<Stamp>, earlier: Option<Seen>) -> Seen {
        let real = path.canonicalize().ok();
        let (was, earlier_real) = earlier.map_or((None, None), |seen| (seen.stamp, seen.real));
        let is_relinked = earlier_real.is_some() && earlier_real != real;
        let was_moved =
            path.ancestors().any(|part| self.moved.iter().any(|moved| moved.contains(part)));
        let is_whole = stamp.is_some_and(|now| {
            was.is_none_or(|was| !was.is_same_file(&now))
                && (was_moved || is_relinked || now.changed_after_writing())
        });
        Seen { stamp, real, is_whole }
    }

    /// Whether the file was moved into place, and has not been written since.
    pub fn is_whole(&self, path: &Path) -> bool {
        self.seen.get(path).is_some_and(|seen| seen.is_whole && seen.stamp == stamp(path))
    }
}

#[cfg(target_os = "linux")]
mod events {
    use std::collections::{HashMap, HashSet};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    /// A folder that cannot be watched gives no events, so its files are taken to be written in
    /// place.
    #[derive(Default)]
    pub struct Events {
        queue: Option<OwnedFd>,
        /// The paths of each watched folder, which can be known by several.
        folders: HashMap<i32, HashSet<PathBuf>>,
    }

    impl Events {
        pub fn watch(&mut self, folders: HashSet<&Path>) {
            if self.queue.is_none() {
                self.queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
            }
            let Some(queue) = &self.queue else { return };
            let wanted = WatchFlags::MOVED_TO
                | WatchFlags::CREATE
                | WatchFlags::MODIFY
                | WatchFlags::ONLYDIR;
            self.folders.clear();
            for folder in folders {
                if let Ok(id) = inotify::add_watch(queue, Path::new(".").join(folder), wanted) {
                    self.folders.entry(id).or_default().insert(folder.to_owned());
                }
            }
        }

        /// Each path that was moved into place, or else written, in order.
        pub fn take(&mut self) -> Vec<(PathBuf, bool)> {
            let Some(queue) = &self.queue else { return Vec::new() };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = Vec::new();
            let mut reader = inotify::Reader::new(queue, &mut buffer);
            while let Ok(event) = reader.next() {
                let Some(name) = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()))
                else {
                    continue;
                };
                let was_moved = event.events().contains(ReadFlags::MOVED_TO);
                let folders = self.folders.get(&event.wd()).into_iter().flatten();
                events.extend(folders.map(|folder| (folder.join(name), was_moved)));
            }
            events
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod events {
    use std::collections::HashSet;
    use std::path::{Path, PathBuf};

    #[derive(Default)]
    pub struct Events(());

    impl Events {
        pub fn watch(&mut self, _: HashSet<&Path>) {}

        pub fn take(&mut self) -> Vec<(PathBuf, bool)> {
            Vec::new()
        }
    }
}

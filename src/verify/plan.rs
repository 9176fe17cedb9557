//! The checks of one database, and the workers that share them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use pactgate_analysis::model::Reads;
use pactgate_contract::principal::Door;
use pactgate_engines::EngineError;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::policy::Generation;
use policy_compiler::Binding;

use super::catalog::Catalog;
use super::checks::{self, Checked};
use super::subjects::{self, Group};
use super::targets::{Site, Target};

/// What is to be checked in one database.
pub(super) struct Plan<'a> {
    pub site: &'a Site<'a>,
    /// Each dataset, and what its rules and those that it follows read.
    pub targets: Vec<(&'a Target<'a>, Reads)>,
    /// Whom to check on the datasets that read the same, and what their catalogs list of those.
    groups: HashMap<Reads, Vec<(Group, Catalog)>>,
    /// The index of the next dataset to take up.
    next: AtomicUsize,
}

/// Whether a name is among those that were asked for. None stands for all.
pub(super) fn is_wanted(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|listed| listed == name)
}

impl<'a> Plan<'a> {
    pub fn of(site: &'a Site<'a>, generation: &Generation, datasets: &[String]) -> Self {
        let mut targets = Vec::new();
        let mut names = HashMap::<Reads, Vec<[String; 2]>>::new();
        for target in &site.targets {
            let Binding { schema, name, .. } = target.binding;
            if is_wanted(datasets, name) {
                let reads = site.reads(target);
                targets.push((target, reads));
                names.entry(reads).or_default().push([*schema, *name].map(str::to_owned));
            }
        }
        let mut groups = HashMap::new();
        for (reads, names) in names {
            let catalogs = Catalog::each_of(names);
            let paired = subjects::groups(generation, reads).into_iter().zip(catalogs);
            groups.insert(reads, Vec::from_iter(paired));
        }
        Self { site, targets, groups, next: AtomicUsize::new(0) }
    }

    fn groups(&self, reads: Reads) -> &[(Group, Catalog)] {
        self.groups.get(&reads).map(Vec::as_slice).unwrap_or_default()
    }

    /// The number of checks.
    pub fn count(&self) -> usize {
        self.targets.iter().map(|(_, reads)| self.groups(*reads).len()).sum()
    }

    /// Checks up to four datasets at a time, and gives them in order, each after its index. `doors`
    /// has the URL by which each door is reached.
    pub async fn run(
        &self,
        doors: &[(Door, &str)],
        sample: u64,
        begin: &(dyn Fn(&str) + Sync),
    ) -> Result<Vec<(usize, Checked)>, EngineError> {
        // A query that waited for the pool behind a long one could time out.
        let pool = self.site.database.engine.pool().map_or(usize::MAX, |pool| pool.size);
        let workers = pool.min(self.targets.len());
        let mut idle = vec![self.connect(doors).await?];
        for _ in 1..workers.min(4) {
            // A proxy that has no room for more is checked with fewer.
            idle.extend(self.connect(doors).await.ok());
        }
        let (first, second, third, fourth) = tokio::join!(
            Box::pin(self.work(idle.pop(), sample, begin)),
            Box::pin(self.work(idle.pop(), sample, begin)),
            Box::pin(self.work(idle.pop(), sample, begin)),
            Box::pin(self.work(idle.pop(), sample, begin)),
        );
        let mut checked = Vec::from_iter([first, second, third, fourth].into_iter().flatten());
        checked.sort_by_key(|(index, _)| *index);
        Ok(checked)
    }

    async fn connect(&self, doors: &[(Door, &str)]) -> Result<Vec<(Door, Reader)>, EngineError> {
        let mut readers = Vec::new();
        for &(door, url) in doors {
            readers.push((door, Reader::connect(url, self.site.name).await?));
        }
        Ok(readers)
    }

    /// Takes up one dataset after another, until none is left.
    async fn work(
        &self,
        readers: Option<Vec<(Door, Reader)>>,
        sample: u64,
        begin: &(dyn Fn(&str) + Sync),
    ) -> Vec<(usize, Checked)> {
        let Some(mut readers) = readers else { return Vec::new() };
        let mut done = Vec::new();
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(&(target, reads)) = self.targets.get(index) else { return done };
            let groups = self.groups(reads);
            let checked = checks::dataset(self.site, target, groups, sample, &mut readers, begin);
            done.push((index, checked.await));
        }
    }
}

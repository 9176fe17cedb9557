//! Keeps up with the configuration and the users file. What an edit takes away goes at once,
//! whatever else in them is wrong.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Report;
use super::arrivals::Arrivals;
use super::files::{Stamp, stamp};
use super::moment::Moment;
use crate::config::{Config, ConfigError, Waiting};

/// How long a file that cannot be parsed may be one that is being written.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Configuration {
    /// The configuration as the files had it when they could last be parsed.
    pub written: Arc<Config>,
    /// The same, less what has yet to be still for long enough.
    settled: Arc<Config>,
    /// The stamps of the configuration and of the users file.
    stamps: [Option<Stamp>; 2],
    /// When each of the two will count as whole.
    whole_at: [Instant; 2],
    /// Why the configuration cannot be parsed, and when all that it defines is withheld.
    unparsed: Option<(ConfigError, Instant)>,
    /// When the users of a file that cannot be parsed are withheld.
    directory_withheld_at: Option<Instant>,
}

fn paths(config: &Config) -> [Option<&PathBuf>; 2] {
    [Some(&config.path), config.users_from.as_ref()]
}

impl Configuration {
    pub fn new(config: Config, now: Instant) -> Self {
        let config = Arc::new(config);
        Self {
            stamps: paths(&config).map(|path| stamp(path?)),
            settled: Arc::clone(&config),
            written: config,
            whole_at: [now; 2],
            unparsed: None,
            directory_withheld_at: None,
        }
    }

    /// Reads the files again, if they have changed or that is ordered.
    pub fn read(&mut self, arrivals: &Arrivals, moment: &Moment) {
        let stamps = paths(&self.written).map(|path| stamp(path?));
        let before = std::mem::replace(&mut self.stamps, stamps);
        let mut is_new = [false; 2];
        if stamps != before || moment.is_ordered {
            match self.written.reload() {
                Ok(config) if config == *self.written => self.unparsed = None,
                Ok(config) => {
                    warn_of_restart(&self.written, &config);
                    is_new = [stamps[0] != before[0], stamps[1] != before[1]];
                    self.written = Arc::new(config);
                    self.unparsed = None;
                }
                Err(error) => {
                    let since = self.unparsed.take().map(|(_, withheld_at)| withheld_at);
                    self.unparsed = Some((error, since.unwrap_or(moment.now + GRACE)));
                    return;
                }
            }
        }
        for ((whole_at, path), is_new) in
            self.whole_at.iter_mut().zip(paths(&self.written)).zip(is_new)
        {
            let is_whole =
                self.unparsed.is_none() && path.is_some_and(|path| arrivals.is_whole(path));
            if is_new || is_whole {
                *whole_at = moment.whole_at(is_whole);
            }
        }
    }

    /// Whether the configuration's own file can be parsed, and cannot be half written.
    pub fn is_whole(&self, moment: &Moment) -> bool {
        self.unparsed.is_none() && self.whole_at[0] <= moment.now
    }

    /// The configuration that is to be in force now, unless a release says otherwise.
    pub fn in_force(&mut self, moment: &mut Moment, report: &mut Report) -> Arc<Config> {
        report.add_configuration(&self.written);
        if self.unparsed.is_none() {
            self.settle(moment, report);
        }
        let is_unparsed = self.unparsed.as_mut().is_some_and(|(error, withheld_at)| {
            report.add_unparsed(error);
            moment.has_come(withheld_at)
        });
        let lacks_directory =
            self.directory_withheld_at.as_mut().is_some_and(|time| moment.has_come(time));
        if !is_unparsed && !lacks_directory {
            return Arc::clone(&self.settled);
        }
        let mut config = Config::clone(&self.settled);
        let gone = config.users.extract_if(.., |_, user| is_unparsed || user.is_from_directory);
        config.withheld.users.extend(gone.map(|(name, _)| name));
        if is_unparsed {
            config.withheld.databases.extend(std::mem::take(&mut config.databases).into_keys());
            config.oidc = None;
        }
        Arc::new(config)
    }

    fn settle(&mut self, moment: &mut Moment, report: &mut Report) {
        let [configuration, directory] =
            self.whole_at.each_mut().map(|time| !moment.has_come(time));
        let lacks_directory = self.written.withheld.directory;
        self.directory_withheld_at =
            lacks_directory.then(|| self.directory_withheld_at.unwrap_or(moment.now + GRACE));
        if !configuration && !directory && !lacks_directory {
            self.settled = Arc::clone(&self.written);
            return;
        }
        // The configuration says how the users file is read, so that waits with it.
        let waits = Waiting { configuration, directory: directory || configuration };
        let mut config = Config::clone(&self.written).held_back(&self.settled, waits);
        if config != *self.written {
            let note = "the configuration or the users file was written in place, so what it adds \
                        waits until it is still";
            report.notes.push(note.to_owned());
        }
        for (name, user) in
            self.settled.users.iter().filter(|(_, user)| lacks_directory && user.is_from_directory)
        {
            if !self.written.names_user(name) {
                config.users.insert(name.clone(), user.clone());
            }
        }
        self.settled = Arc::new(config);
    }
}

fn warn_of_restart(before: &Config, after: &Config) {
    let fixed = |config: &Config| {
        (
            config.listen,
            config.http,
            config.tls.is_some(),
            config.state.clone(),
            config.audit.clone(),
        )
    };
    if fixed(before) != fixed(after) {
        tracing::warn!(
            "a change of `listen`, `http`, `state` or `audit`, or turning `tls` on or off, \
             takes effect at the next start"
        );
    }
}

//! What a newer configuration takes away, without what it adds.

use super::{Config, Database, User};

fn common<T: PartialEq + Clone>(approved: &[T], newer: &[T]) -> Vec<T> {
    approved.iter().filter(|item| newer.contains(item)).cloned().collect()
}

impl User {
    /// This user with the newer password, and with only the access that both versions give.
    pub fn narrowed_by(&self, newer: &Self) -> Self {
        let mut user = Self {
            password: newer.password.clone(),
            is_from_directory: newer.is_from_directory,
            purposes: common(&self.purposes, &newer.purposes),
            ..self.clone()
        };
        for version in std::iter::once(newer).chain(&newer.pending) {
            let is_same = |known: &Self| {
                (&known.roles, &known.attributes) == (&version.roles, &version.attributes)
            };
            if !is_same(self) && !user.pending.iter().any(is_same) {
                user.pending.push(Self {
                    roles: version.roles.clone(),
                    purposes: version.purposes.clone(),
                    attributes: version.attributes.clone(),
                    ..Self::default()
                });
            }
        }
        let is_anyone = |user: &Self| user.may_act_as.iter().any(|name| name == "*");
        if is_anyone(self) {
            user.may_act_as.clone_from(&newer.may_act_as);
        } else if !is_anyone(newer) {
            user.may_act_as = common(&self.may_act_as, &newer.may_act_as);
        }
        user
    }
}

impl Database {
    /// This database without the functions and the reviews that the newer one no longer lists.
    pub fn narrowed_by(&self, newer: &Self) -> Self {
        Self {
            accept_review: common(&self.accept_review, &newer.accept_review),
            allow_functions: common(&self.allow_functions, &newer.allow_functions),
            ..self.clone()
        }
    }
}

impl Config {
    /// This configuration, less whatever would give more than `in_force` does. It is what holds
    /// while its files may be half written.
    pub fn held_back(mut self, in_force: &Self, waits: Waiting) -> Self {
        self.users.retain(|name, user| {
            let must_wait =
                if user.is_from_directory { waits.directory } else { waits.configuration };
            match in_force.users.get(name) {
                Some(known) if must_wait => *user = known.narrowed_by(user),
                None if must_wait => return false,
                _ => {}
            }
            true
        });
        if !waits.configuration {
            return self;
        }
        self.databases.retain(|name, database| {
            let Some(known) = in_force.databases.get(name) else { return false };
            *database = Database {
                contracts: common(&known.contracts, &database.contracts),
                ..known.narrowed_by(database)
            };
            true
        });
        // A file that is cut short has lost its last keys, and without these two it shows more.
        let added = self.policies.iter().filter(|path| !in_force.policies.contains(path));
        self.policies = in_force.policies.iter().chain(added).cloned().collect();
        self.revoked.extend(in_force.revoked.iter().cloned());
        self.purposes.retain(|purpose| in_force.purposes.contains(purpose));
        self.oidc.take_if(|oidc| Some(&*oidc) != in_force.oidc.as_ref());
        self.allow_plaintext &= in_force.allow_plaintext;
        if in_force.mask_key.is_some() {
            self.mask_key.clone_from(&in_force.mask_key);
        }
        if in_force.review.required {
            self.review.clone_from(&in_force.review);
        }
        self
    }
}

/// Which files have been written in place and may not be whole yet.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub configuration: bool,
    pub directory: bool,
}

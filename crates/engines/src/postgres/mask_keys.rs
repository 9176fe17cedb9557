//! The mask key as a setting of the start-up message, which PostgreSQL neither logs nor lists.

use policy_compiler::KeyChannel;

use crate::options::Secret;

/// What connections are opened with.
#[derive(Default)]
pub(super) struct MaskKeys {
    current: Option<KeySetting>,
    /// The key before it, which statements that were rewritten just before the change still read.
    previous: Option<KeySetting>,
    changes: u64,
}

#[derive(Clone)]
struct KeySetting {
    /// The setting's name. Each key has its own, so that SQL for one key never reads another.
    name: String,
    value: Secret,
}

impl MaskKeys {
    /// The keys after a change to `key`. `None` if that is the current one.
    pub fn changed_to(&self, key: Option<&[u8]>) -> Option<Self> {
        let value = key.map(|key| Secret::new(KeyChannel::setting_value(key)));
        if value.as_ref() == self.current.as_ref().map(|known| &known.value) {
            return None;
        }
        let changes = self.changes + 1;
        let name = format!("pactgate.mask_key_{changes}");
        let current = value.map(|value| KeySetting { name, value });
        Some(Self { current, previous: self.current.clone(), changes })
    }

    /// The name of the setting that holds the current key.
    pub fn setting(&self) -> Option<String> {
        self.current.as_ref().map(|key| key.name.clone())
    }

    /// The keys as words of the start-up message's `options`.
    pub fn options(&self) -> impl Iterator<Item = String> {
        let keys = self.current.iter().chain(&self.previous);
        keys.map(|key| format!("-c {}={}", key.name, key.value.expose()))
    }
}

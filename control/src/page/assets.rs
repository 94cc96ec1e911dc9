//! Files of `page/`, built into the binary.

/// Gives each file's name with its text.
macro_rules! assets {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../page/", $name)))),*]
    };
}
pub(super) use assets;

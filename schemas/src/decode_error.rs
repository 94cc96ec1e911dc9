//! Why a record could not be read.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is not in Avro single-object encoding, so isoline did not write it")]
    Foreign,
    #[error(
        "it was written by another version of isoline (schema fingerprint {fingerprint:016x}); upgrade the older one"
    )]
    Newer { fingerprint: u64 },
    #[error("it is another kind of isoline record ({found})")]
    OtherKind { found: &'static str },
    #[error("it is damaged: {0}")]
    Damaged(String),
}

//! The records that isoline stores and sends.

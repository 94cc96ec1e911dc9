//! A definition's expressions, as a flat array in which every node comes after its operands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Millis;

/// A position in a definition's `nodes`, from 0.
pub type NodeIndex = i32;

/// An Avro union, whose branches serde finds by their full names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub enum Node {
    #[serde(rename = "isoline.NumberNode")]
    Number(NumberNode),
    #[serde(rename = "isoline.IntegerNode")]
    Integer(IntegerNode),
    #[serde(rename = "isoline.DurationNode")]
    Duration(DurationNode),
    #[serde(rename = "isoline.TextNode")]
    Text(TextNode),
    #[serde(rename = "isoline.BooleanNode")]
    Boolean(BooleanNode),
    #[serde(rename = "isoline.FieldNode")]
    Field(FieldNode),
    #[serde(rename = "isoline.VariableNode")]
    Variable(VariableNode),
    #[serde(rename = "isoline.EventNode")]
    Event(EventNode),
    #[serde(rename = "isoline.CallNode")]
    Call(CallNode),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct NumberNode {
    pub number: f64,
}

/// Decimal digits, for a whole number that a double would round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct IntegerNode {
    pub integer: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct DurationNode {
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct TextNode {
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct BooleanNode {
    pub boolean: bool,
}

/// The steps of the path to a field of a reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct FieldNode {
    pub field: Vec<String>,
}

/// `$node`, `$series` or `$time`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct VariableNode {
    pub variable: String,
}

/// A name in a pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct EventNode {
    pub event: String,
}

/// An aggregate, a function or an operator. Its name is text, so the language can grow without a new schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct CallNode {
    pub call: String,
    pub arguments: Vec<NodeIndex>,
    pub options: BTreeMap<String, NodeIndex>,
}

//! Parses a writer's schema into what decoding needs.

use std::fmt::Write;

use foldhash::HashMap;
use serde_json::Value;

use crate::limits::SCHEMA_BYTES_MAX;
use crate::problem::excerpt;

/// A place in `Schema::types`. Types refer to each other by these, so that they can be recursive.
pub(super) type TypeId = usize;

pub(super) enum Type {
    Null,
    Boolean,
    /// An `int` and a `long` are written alike.
    Integer(Integer),
    Float,
    Double,
    String,
    Bytes(Binary),
    Fixed(usize, Binary),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record(Vec<Field>),
}

impl Type {
    pub fn has_fields(&self) -> bool {
        matches!(self, Self::Record(_) | Self::Map(_))
    }
}

/// What an integer stands for. Each unit is in nanoseconds.
#[derive(Clone, Copy)]
pub(super) enum Integer {
    Plain,
    Date,
    TimeOfDay { unit: i64 },
    Timestamp { unit: i64 },
    LocalTimestamp { unit: i64 },
}

/// What bytes stand for.
#[derive(Clone, Copy)]
pub(super) enum Binary {
    Plain,
    Decimal { scale: i64 },
    BigDecimal,
    Uuid,
}

pub(super) struct Field {
    pub name: String,
    pub kind: TypeId,
    /// Counts through all the schema's records.
    pub number: usize,
}

pub(super) struct Schema {
    pub types: Vec<Type>,
    pub root: TypeId,
    pub field_count: usize,
    /// As single-object encoding has it. It is right only for a schema that comes as one text.
    pub fingerprint: [u8; 8],
}

impl Schema {
    /// The last text is the schema, and those before it define the types that it refers to.
    pub fn parse(texts: &[impl AsRef<str>]) -> Result<Schema, String> {
        if texts.iter().map(|text| text.as_ref().len()).sum::<usize>() > SCHEMA_BYTES_MAX {
            return Err(format!("it is longer than the limit of {} MiB", SCHEMA_BYTES_MAX >> 20));
        }
        let (mut parser, mut root) = (Parser::default(), None);
        for text in texts {
            // The JSON parser's own limit on nesting bounds the recursion below.
            let json = serde_json::from_str(text.as_ref().trim_start_matches('\u{feff}'));
            root = Some(parser.parse(&json.map_err(|error| format!("it is not JSON: {error}"))?, "")?);
        }
        let Parser { types, field_count, canonical, .. } = parser;
        Ok(Schema { types, root: root.ok_or("it is empty")?, field_count, fingerprint: rabin(&canonical) })
    }

    pub fn holds_fields(&self) -> bool {
        self.types.iter().any(Type::has_fields)
    }
}

/// Every name carries a copy of its namespace, so a long one would multiply.
const NAME_BYTES_MAX: usize = 1024;

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    named: HashMap<String, TypeId>,
    field_count: usize,
    /// The specification's Parsing Canonical Form of what has been parsed.
    canonical: String,
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str) -> Result<TypeId, String> {
        let name = match (json, &json["type"]) {
            (Value::Array(branches), _) => return self.union(branches, namespace),
            (Value::String(name), _) | (_, Value::String(name)) => name.as_str(),
            (_, inner @ (Value::Array(_) | Value::Object(_))) => return self.parse(inner, namespace),
            _ => return Err(format!("`{}` has no `type`", excerpt(&json.to_string()))),
        };
        let primitive = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" | "long" => Type::Integer(integer(json)),
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes(binary(json)),
            "array" => return self.collection(json, "array", "items", Type::Array, namespace),
            "map" => return self.collection(json, "map", "values", Type::Map, namespace),
            "record" | "enum" | "fixed" => return self.definition(json, name, namespace),
            _ => return self.reference(name, namespace),
        };
        self.note(format_args!(r#""{name}""#));
        Ok(self.add(primitive))
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<TypeId, String> {
        let branches = self.list(branches, |parser, branch| parser.parse(branch, namespace))?;
        if branches.iter().any(|&branch| matches!(self.types[branch], Type::Union(_))) {
            return Err("a union holds another union".into());
        }
        Ok(self.add(Type::Union(branches)))
    }

    fn collection(
        &mut self,
        json: &Value,
        kind: &str,
        key: &str,
        holding: fn(TypeId) -> Type,
        namespace: &str,
    ) -> Result<TypeId, String> {
        self.note(format_args!(r#"{{"type":"{kind}","{key}":"#));
        let inner = self.parse(attribute(json, key, Some)?, namespace)?;
        self.canonical.push('}');
        Ok(self.add(holding(inner)))
    }

    fn definition(&mut self, json: &Value, kind: &str, enclosing: &str) -> Result<TypeId, String> {
        let name = full_name(attribute(json, "name", Value::as_str)?, json["namespace"].as_str().unwrap_or(enclosing))?;
        self.note(format_args!(r#"{{"name":"{name}","type":"{kind}","#));
        // Its fields may refer to it. Two referenced schemas may both define a type, so a name can come again.
        let id = self.add(Type::Null);
        self.named.insert(name.clone(), id);
        self.types[id] = match kind {
            "record" => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                self.canonical.push_str(r#""fields":"#);
                let fields = attribute(json, "fields", Value::as_array)?;
                Type::Record(self.list(fields, |parser, field| parser.field(field, namespace))?)
            }
            "enum" => {
                self.canonical.push_str(r#""symbols":"#);
                Type::Enum(self.list(attribute(json, "symbols", Value::as_array)?, |parser, symbol| {
                    parser.note(format_args!("{symbol}"));
                    Ok(symbol.as_str().ok_or("an enum has a symbol that is not a string")?.to_owned())
                })?)
            }
            _ => {
                let size = attribute(json, "size", |size| usize::try_from(size.as_u64()?).ok())?;
                self.note(format_args!(r#""size":{size}"#));
                Type::Fixed(size, binary(json))
            }
        };
        self.canonical.push('}');
        Ok(id)
    }

    fn field(&mut self, json: &Value, namespace: &str) -> Result<Field, String> {
        let name = attribute(json, "name", Value::as_str)?.to_owned();
        self.note(format_args!(r#"{{"name":"{name}","type":"#));
        let kind = self.parse(attribute(json, "type", Some)?, namespace)?;
        self.canonical.push('}');
        self.field_count += 1;
        Ok(Field { name, kind, number: self.field_count - 1 })
    }

    fn reference(&mut self, name: &str, namespace: &str) -> Result<TypeId, String> {
        let full = full_name(name, namespace)?;
        // Java writes a type that has no namespace by its bare name, wherever it stands.
        let found = self.named.get_key_value(&full).or_else(|| self.named.get_key_value(name));
        let (name, &id) = found.ok_or_else(|| format!("the type `{}` is not defined", excerpt(name)))?;
        write!(self.canonical, r#""{name}""#).expect("a String takes any text");
        Ok(id)
    }

    fn list<T>(
        &mut self,
        items: &[Value],
        mut parse: impl FnMut(&mut Self, &Value) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        self.canonical.push('[');
        let mut parsed = Vec::new();
        for item in items {
            if !parsed.is_empty() {
                self.canonical.push(',');
            }
            parsed.push(parse(self, item)?);
        }
        self.canonical.push(']');
        Ok(parsed)
    }

    fn add(&mut self, kind: Type) -> TypeId {
        self.types.push(kind);
        self.types.len() - 1
    }

    fn note(&mut self, canonical: std::fmt::Arguments<'_>) {
        self.canonical.write_fmt(canonical).expect("a String takes any text");
    }
}

fn attribute<'a, T>(json: &'a Value, key: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<T, String> {
    json.get(key).and_then(read).ok_or_else(|| {
        let owner = json["name"].as_str().map_or_else(|| json.to_string(), str::to_owned);
        format!("`{}` has no valid `{key}`", excerpt(&owner))
    })
}

fn full_name(name: &str, namespace: &str) -> Result<String, String> {
    if name.len() + namespace.len() > NAME_BYTES_MAX {
        return Err(format!("the full name of `{}` is longer than {NAME_BYTES_MAX} bytes", excerpt(name)));
    }
    let is_whole = name.contains('.') || namespace.is_empty();
    Ok(if is_whole { name.trim_start_matches('.').into() } else { format!("{namespace}.{name}") })
}

/// A logical type that is unknown is ignored, as the specification asks.
fn integer(json: &Value) -> Integer {
    let logical = json["logicalType"].as_str().unwrap_or_default();
    let (kind, unit) = match logical.rsplit_once('-') {
        Some((kind, "millis")) => (kind, 1_000_000),
        Some((kind, "micros")) => (kind, 1_000),
        Some((kind, "nanos")) => (kind, 1),
        _ if logical == "date" => return Integer::Date,
        _ => return Integer::Plain,
    };
    match kind {
        "time" => Integer::TimeOfDay { unit },
        "timestamp" => Integer::Timestamp { unit },
        "local-timestamp" => Integer::LocalTimestamp { unit },
        _ => Integer::Plain,
    }
}

fn binary(json: &Value) -> Binary {
    match (json["logicalType"].as_str(), json.get("scale").map_or(Some(0), Value::as_i64)) {
        (Some("decimal"), Some(scale)) => Binary::Decimal { scale },
        (Some("big-decimal"), _) => Binary::BigDecimal,
        (Some("uuid"), _) if json["size"] == 16 => Binary::Uuid,
        _ => Binary::Plain,
    }
}

/// The specification's CRC-64-AVRO.
fn rabin(text: &str) -> [u8; 8] {
    const EMPTY: u64 = 0xc15d_213a_a4d7_a795;
    let shift = |sum: u64, _| (sum >> 1) ^ (EMPTY * (sum & 1));
    text.bytes().fold(EMPTY, |sum, byte| (0..8).fold(sum ^ u64::from(byte), shift)).to_le_bytes()
}

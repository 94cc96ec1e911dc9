//! Another implementation of Avro: Python's fastavro, which `scripts/fastavro` installs.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::checkout::checkout;

pub struct OtherAvro {
    schemas: Vec<String>,
}

impl OtherAvro {
    /// The last text is the schema, and those before it define the types that it refers to.
    pub fn new(schemas: &[&str]) -> OtherAvro {
        OtherAvro { schemas: schemas.iter().map(ToString::to_string).collect() }
    }

    /// Bare datums. A logical value is written like `{"$decimal": "1.50"}`; `other_avro.py` lists the keys.
    pub fn write(&self, values: &[Value]) -> Vec<Vec<u8>> {
        serde_json::from_value(self.ask("write", json!(values))).unwrap()
    }

    /// Takes bare datums, and fails if one has bytes left over. Timestamps come back in ISO 8601.
    pub fn read(&self, datums: &[Vec<u8>]) -> Vec<Value> {
        serde_json::from_value(self.ask("read", json!(datums))).unwrap()
    }

    /// What comes before a datum in single-object encoding.
    pub fn single_object_header(&self) -> Vec<u8> {
        [vec![0xc3, 0x01], serde_json::from_value(self.ask("fingerprint", Value::Null)).unwrap()].concat()
    }

    fn ask(&self, action: &str, items: Value) -> Value {
        let mut command = Command::new(checkout().join("scripts/fastavro"));
        command.args(["-c", include_str!("other_avro.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut python = command.spawn().unwrap();
        let request = json!({ "action": action, "schemas": self.schemas, "items": items });
        python.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
        let output = python.wait_with_output().unwrap();
        assert!(output.status.success(), "fastavro cannot {action}");
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

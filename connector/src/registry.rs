//! A client of Confluent's schema registry, and of those that have its API.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Request, StatusCode};
use isoline_readings::SchemaId;
use isoline_service::http::{Client, Endpoint};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// How many schemas one may refer to, directly or not.
const REFERENCES_MAX: usize = 256;
const ANSWER_BYTES_MAX: usize = 10 << 20;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// The registry's codes for an unknown subject, version and schema. Any other 404 means a wrong URL, and taking that
/// for an unknown schema would reject every record.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];
const NO_ROUTE: &str = "it answers 404 Not Found without a registry's error code; check the URL";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `USER:PASSWORD`, or a bearer token.
#[derive(Clone)]
pub enum Credentials {
    Given(String),
    /// It is read for every call, so it can be replaced.
    File(PathBuf),
}

impl Credentials {
    fn header(&self) -> Result<HeaderValue> {
        let text = match self {
            Credentials::Given(text) => text.clone(),
            Credentials::File(path) => fs::read_to_string(path).map_err(|error| {
                Error::failed(format!("read the registry's credentials in {}", path.display()), error)
            })?,
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.contains(char::is_control) {
            return Err(Error::failed(
                "use the registry's credentials",
                "they must be one line: USER:PASSWORD or a token",
            ));
        }
        let value = if text.contains(':') {
            format!("Basic {}", BASE64_STANDARD.encode(text))
        } else {
            format!("Bearer {text}")
        };
        let mut value = HeaderValue::try_from(value).expect("it has no control character");
        value.set_sensitive(true);
        Ok(value)
    }
}

#[derive(Clone)]
pub struct Registry {
    endpoint: Endpoint,
    credentials: Option<Credentials>,
    client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Reference {
    subject: String,
    version: i32,
}

#[derive(Default, Deserialize)]
struct Refusal {
    error_code: u32,
    message: Option<String>,
}

impl Registry {
    /// Checks the settings. It does not connect.
    pub fn new(url: &str, credentials: Option<Credentials>, ca_file: Option<&Path>) -> Result<Registry> {
        if let Some(credentials) = &credentials {
            credentials.header().map_err(|error| Error::Setting(error.to_string()))?;
        }
        Ok(Registry {
            endpoint: Endpoint::parse(url, "the schema registry")?,
            credentials,
            client: Client::new(ca_file)?,
        })
    }

    /// The texts of the schemas that it refers to, each after its own references, and then its own.
    ///
    /// `None` if the registry has no such Avro schema, or it has too many references. An error is worth waiting out.
    pub async fn fetch(&self, id: &SchemaId) -> Result<Option<Vec<String>>> {
        let path = match id {
            SchemaId::Number(_) => format!("/schemas/ids/{id}"),
            SchemaId::Guid(_) => format!("/schemas/guids/{id}"),
        };
        let mut texts = Vec::new();
        let mut is_whole = self.gather(&path, &mut HashSet::new(), &mut texts).await;
        // Junk can name a GUID, or a number past 31 bits, for which a sound registry may have no route. Waiting for that
        // would never end, so a plain id is asked for, to tell it from a wrong URL.
        let is_plain = matches!(*id, SchemaId::Number(number) if i32::try_from(number).is_ok());
        if !is_plain && is_whole.as_ref().is_err_and(|why| why == NO_ROUTE) {
            is_whole = self.call::<Registered>("/schemas/ids/1", None).await.map(|_| false);
        }
        Ok(is_whole.map_err(|why| self.failure(&format!("fetch schema {id} from"), why))?.then_some(texts))
    }

    /// Returns the schema's number, which is the old one if the subject has it already.
    pub async fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        #[derive(Deserialize)]
        struct Numbered {
            id: u32,
        }
        let path = format!("/subjects/{}/versions", utf8_percent_encode(subject, ESCAPED_IN_PATHS));
        let answer = self.call::<Numbered>(&path, Some(serde_json::json!({ "schema": schema }).to_string())).await;
        let id = answer.and_then(|answer| answer.map(|it| it.id).ok_or_else(|| "it does not know the subject".into()));
        id.map_err(|why| self.failure(&format!("register the subject `{subject}` with"), why))
    }

    async fn gather(&self, path: &str, seen: &mut HashSet<Reference>, texts: &mut Vec<String>) -> Result<bool, String> {
        let registered = self.call::<Registered>(path, None).await?;
        let Some(registered) = registered.filter(|it| it.schema_type.as_deref().is_none_or(|kind| kind == "AVRO"))
        else {
            return Ok(false);
        };
        for reference in registered.references.into_iter().flatten() {
            let subject = utf8_percent_encode(&reference.subject, ESCAPED_IN_PATHS);
            // Old records still need a version that was deleted softly.
            let path = format!("/subjects/{subject}/versions/{}?deleted=true", reference.version);
            if seen.insert(reference)
                && (seen.len() > REFERENCES_MAX || !Box::pin(self.gather(&path, seen, texts)).await?)
            {
                return Ok(false);
            }
        }
        texts.push(registered.schema);
        Ok(true)
    }

    /// Posts if there is a body.
    async fn call<T: DeserializeOwned>(&self, path: &str, body: Option<String>) -> Result<Option<T>, String> {
        let mut request = Request::builder().uri(self.endpoint.join(path)).header("accept", MEDIA_TYPE);
        if let Some(credentials) = &self.credentials {
            request = request.header("authorization", credentials.header().map_err(|error| error.to_string())?);
        }
        if body.is_some() {
            request = request.method("POST").header("content-type", MEDIA_TYPE);
        }
        let answer =
            self.client.call(request, body.unwrap_or_default().into()).await.map_err(|error| error.to_string())?;
        let (status, bytes) =
            (answer.status(), answer.body(ANSWER_BYTES_MAX).await.map_err(|error| error.to_string())?);
        if status.is_success() {
            return serde_json::from_slice(&bytes).map_err(|_| "its answer is not a registry's; check the URL".into());
        }
        let Refusal { error_code, message } = serde_json::from_slice(&bytes).unwrap_or_default();
        match status {
            StatusCode::NOT_FOUND if NOT_FOUND.contains(&error_code) => Ok(None),
            StatusCode::NOT_FOUND => Err(NO_ROUTE.into()),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(format!("it answers {status}; check ISOLINE_REGISTRY_CREDENTIALS or --registry-credentials"))
            }
            _ => Err(match message {
                Some(message) => format!("it answers {status}: {:.300}", message.replace(char::is_control, " ")),
                None => format!("it answers {status}"),
            }),
        }
    }

    fn failure(&self, action: &str, why: String) -> Error {
        Error::failed(format!("{action} the registry at {}", self.endpoint), why)
    }
}

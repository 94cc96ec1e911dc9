//! The registry's client, against the stand-in.

use std::fs;

use isoline_connector::{Credentials, Registry};
use isoline_integration_tests::{HttpServer, RegistryStandIn};
use isoline_readings::SchemaId;
use isoline_service::block_on;

fn client(url: &str, credentials: Option<Credentials>) -> Registry {
    Registry::new(url, credentials, None).unwrap()
}

#[test]
fn references_come_first_and_once() {
    let stand_in = RegistryStandIn::start();
    stand_in.add("units/a b?", "unit", &[]);
    stand_in.add("left", "left", &["units/a b?"]);
    stand_in.add("right", "right", &["units/a b?"]);
    let top = stand_in.add("top", "top", &["left", "right"]);
    let registry = client(&stand_in.url(), None);
    for id in [SchemaId::Number(top), SchemaId::Guid(RegistryStandIn::guid(top))] {
        assert_eq!(block_on(registry.fetch(&id)).unwrap().unwrap(), ["unit", "left", "right", "top"]);
    }
}

#[test]
fn only_the_registry_can_say_that_a_schema_is_unknown() {
    let stand_in = RegistryStandIn::start();
    let (known, dangling) = (stand_in.add("a", "a", &[]), stand_in.add("b", "b", &["gone"]));
    let fetch =
        |url: &str, number| block_on(client(url, None).fetch(&SchemaId::Number(number))).map_err(|it| it.to_string());
    assert_eq!([fetch(&stand_in.url(), 99), fetch(&stand_in.url(), dangling)], [Ok(None), Ok(None)]);
    assert!(fetch(&format!("{}/wrong", stand_in.url()), known).unwrap_err().contains("check the URL"));
    stand_in.set_available(known, false);
    assert!(fetch(&stand_in.url(), known).unwrap_err().contains("503"));
}

#[test]
fn an_id_for_which_a_sound_registry_has_no_route_is_unknown() {
    let server = HttpServer::start(|request| {
        let code = if request.path == "/schemas/ids/1" { 40403 } else { 404 };
        (404, format!(r#"{{"error_code": {code}}}"#))
    });
    for id in [SchemaId::Guid([7; 16]), SchemaId::Number(u32::MAX)] {
        assert_eq!(block_on(client(&server.url(), None).fetch(&id)).unwrap(), None);
        assert!(block_on(client(&format!("{}/wrong", server.url()), None).fetch(&id)).is_err());
    }
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let stand_in = RegistryStandIn::start();
    let id = SchemaId::Number(stand_in.add("a", "a", &[]));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "me:hunter2\r\n").unwrap();
    let registry = client(&stand_in.url(), Some(Credentials::File(file.path().into())));
    let in_url = client(&stand_in.url().replace("//", "//me:hunter2@"), None);

    stand_in.require_authorization("Basic bWU6aHVudGVyMg==");
    assert!(block_on(registry.fetch(&id)).is_ok() && block_on(in_url.fetch(&id)).is_ok());

    stand_in.require_authorization("Bearer rotated");
    for message in [&registry, &in_url].map(|registry| block_on(registry.fetch(&id)).unwrap_err().to_string()) {
        assert!(message.contains("401") && !message.contains("hunter2"), "{message}");
    }
    fs::write(&file, "rotated").unwrap();
    assert!(block_on(registry.fetch(&id)).is_ok());
}

//! The values that these expect are those that kubectl 1.34 reads.

use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

/// The objects, and whether anything was passed over.
fn read_bytes(bytes: &[u8], strays: Strays) -> Result<(Vec<Value>, bool)> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("file.yaml");
    fs::write(&file, bytes)?;
    let mut objects = Vec::new();
    let has_passed_over = read_file(&file, strays, &mut |manifest| {
        objects.push(manifest.0);
        Ok(())
    })?;
    Ok((objects, has_passed_over))
}

fn objects(text: impl AsRef<[u8]>) -> Vec<Value> {
    read_bytes(text.as_ref(), Strays::Refused).unwrap().0
}

fn refusal(text: &str, strays: Strays) -> String {
    format!("{:#}", read_bytes(text.as_bytes(), strays).unwrap_err())
}

fn value(yaml: &str) -> Value {
    objects(format!("{HEAD}value: {yaml}\n"))[0]["value"].clone()
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
}

#[test]
fn scalars_mean_what_they_do_to_kubectl() {
    let texts = "7e41234 12e4567 .5e999 0xFFFFFFFFFFFFFFFFF 0x 0x-1 --1 +-1 _1 ._5 oN yEs nULL inf nan +.nan \
        Infinity = << 1:30 1.2.3 500m 2024-01-02 2024-01-02T03:04:05Z";
    for text in texts.split_whitespace() {
        assert_eq!(value(text), text);
    }
    assert_eq!(value("[0x1F, 0X1f, 0o17, 0644, 089, 0b101, -0b11]"), json!([31, 31, 15, 420, 89, 5, -3]));
    assert_eq!(value("[1_000, 1__0, +1, -0, 1e3, 1., 2.0, 1e-999]"), json!([1000, 10, 1, 0, 1000, 1, 2, 0]));
    assert_eq!(value("[.5, +.5, .5_0, 1_0.5]"), json!([0.5, 0.5, 0.5, 10.5]));
    assert_eq!(value("[y, On, TRUE, n, no, OFF]"), json!([true, true, true, false, false, false]));
    assert_eq!(value("[~, Null, 'no', \"1\", '']"), json!([null, null, "no", "1", ""]));
    assert_eq!(
        value("[!!str 1, !!int '1', !!bool yes, !own 1, !!binary aGk=, !own {a: 1}]"),
        json!(["1", 1, true, "1", "hi", {"a": 1}])
    );
}

#[test]
fn keys_become_text_and_the_last_wins() {
    assert_eq!(
        value("{1: a, on: b, 1.50: c, 0x10: d, 7e41234: e}"),
        json!({"1": "a", "true": "b", "1.5": "c", "16": "d", "7e41234": "e"})
    );
    assert_eq!(value("{a: {b: 1}, a: {c: 1}}"), json!({"a": {"c": 1}}));
    assert_eq!(value("[&b {a: 1, c: 1}, {a: 2, <<: *b, c: 2}]")[1], json!({"a": 1, "c": 2}));
    assert_eq!(value("{<<: [{a: 1}, {a: 2, b: 2}], '<<': 3}"), json!({"a": 1, "b": 2, "<<": 3}));
    let json = r#"{"apiVersion": "v1", "kind": "Pod", "kind": "ConfigMap", "metadata": {"name": "a"}}"#;
    assert_eq!(objects(json), [config_map()]);
}

#[test]
fn what_a_file_holds_decides_between_json_and_yaml() {
    let json = config_map();
    for text in [
        format!("{json}{json}null"),
        format!("[{json}, {json}]"),
        format!("{json}\n---\n{json}\n"),
        format!("{json} # one\n---\n{HEAD}"),
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}},}}\n---\n{HEAD}"),
        format!("\u{feff}{HEAD}---\n\u{feff}{HEAD}"),
        format!("%YAML 1.1\n---\n{HEAD}---#two\n{HEAD}---"),
        format!("{HEAD}---\n# two\n{HEAD}").replace('\n', "\r"),
        format!(r#"{{"kind": "Things", "items": [{json}, {json}]}}"#),
    ] {
        assert_eq!(objects(&text), [config_map(), config_map()], "{text}");
    }
    assert_eq!(objects([b"# caf\xe9\n".as_slice(), HEAD.as_bytes()].concat()), [config_map()]);
    assert!(json::begins(br#"{"a": 1, "b": 1."#, false));
}

#[test]
fn the_items_of_a_custom_object_are_not_objects_of_the_file() {
    let (kind, items) = (r#""kind": "Bundle""#, format!(r#""items": [{}]"#, config_map()));
    let rest = r#""apiVersion": "example.com/v1", "metadata": {"name": "b"}"#;
    let bundle = format!("{{{kind}, {items}, {rest}}}");
    assert_eq!(objects(&bundle), [serde_json::from_str::<Value>(&bundle).unwrap()]);
    let refusal = refusal(&format!("{{{items}, {kind}, {rest}}}"), Strays::Refused);
    assert!(refusal.ends_with("put its kind first"), "{refusal}");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (yaml, cause) in [
        (".inf", "no number .inf"),
        ("{~: a}", "a key must be text"),
        ("{<<: 1}", "<< takes a mapping"),
        ("&a [*a]", "inside its own anchor"),
    ] {
        let refusal = refusal(&format!("{HEAD}---\n{HEAD}value: {yaml}\n"), Strays::Refused);
        assert!(refusal.contains("file.yaml:8:") && refusal.contains(cause), "{refusal}");
    }
    let refusal = refusal(&format!("{HEAD}---\n\nkind: Pod\n"), Strays::Refused);
    assert!(refusal.ends_with("file.yaml:6: it has no apiVersion that is text"), "{refusal}");
}

#[test]
fn only_the_size_of_a_file_limits_its_text_comments_and_aliases() {
    // More text than the 64 MiB that YAML libraries tend to allow, in lines that are quick to scan.
    let line = format!("  {}\n", "x".repeat((1 << 20) - 1));
    assert_eq!(value(&format!("|\n{}", line.repeat(65))).as_str().map(str::len), Some(65 << 20));

    assert_eq!(value(&format!("\n-\n{}  a", "  # comment\n".repeat(200))), json!(["a"]));
    let merges = value(&format!("\n- &a {{b: 1}}\n{}", "- <<: *a\n".repeat(10_001)));
    assert_eq!(merges, Value::Array(vec![json!({"b": 1}); 10_002]));
}

#[test]
fn aliases_cannot_multiply_or_nest_without_end() {
    let wide = format!("{HEAD}a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(64));
    assert!(refusal(&wide, Strays::Refused).contains("limit of 64 MiB"));
    let (open, close) = ("[".repeat(100), "]".repeat(100));
    let deep = format!("{HEAD}a: &a {open}{close}\nb: {open} *a {close}\n");
    assert!(refusal(&deep, Strays::Refused).contains("limit of 128 levels"));
}

#[test]
fn strays_may_be_passed_over_but_damaged_objects_may_not() {
    for stray in [
        r#"[{"name": "apps", "versions": [{"groupVersion": "apps/v1"}]}]"#,
        r#"["pods is forbidden"]"#,
        r#"{"kind": "schema", "items": {"type": "string"}}"#,
        "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "just some words\n",
        "note: to do: this is not YAML\n",
    ] {
        assert_eq!(read_bytes(stray.as_bytes(), Strays::PassedOver).unwrap(), (vec![], true), "{stray}");
        assert!(refusal(stray, Strays::Refused).contains("file.yaml:1"), "{stray}");
    }
    let mixed = format!("title: notes\n---\n{HEAD}");
    assert_eq!(read_bytes(mixed.as_bytes(), Strays::PassedOver).unwrap(), (vec![config_map()], true));

    for (damaged, cause) in [
        // kubectl writes a list's kind after its items, so a file that is cut short lacks it.
        ("apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n", "no kind"),
        (r#"{"apiVersion": "v1", "items": [{"apiVersion": "v1", "#, "EOF"),
        (r#"[{"metadata": {"name": "a"}, "spec": {"nodeName": "a"}}]"#, "no apiVersion"),
        ("kind: Pod\nmetadata: {name: a}\n", "no apiVersion"),
    ] {
        assert!(refusal(damaged, Strays::PassedOver).contains(cause), "{damaged}");
    }
}

#[test]
fn an_empty_name_is_none_and_a_blank_or_mistyped_one_is_a_mistake() {
    let manifest = Manifest(json!({"metadata": {"empty": "", "blank": " ", "number": 123}}));
    let field = |field: &str| manifest.metadata(field).map_err(|error| error.to_string());
    assert_eq!([field("empty"), field("absent")], [Ok(None), Ok(None)]);
    assert_eq!(field("blank").unwrap_err(), "its metadata.blank is blank");
    assert!(field("number").unwrap_err().contains("read as 123"));
}

#[test]
fn each_object_has_the_line_on_which_it_begins() {
    let json = config_map().to_string();
    let untyped = r#"{"metadata": {"name": "a"}}"#;
    for (text, expected) in [
        (format!("# A comment.\n{HEAD}---\n---\n\n{HEAD}"), [2, 8]),
        (
            format!("---\nkind: List\nitems:\n- kind: Secret\n  apiVersion: v1\n  keys: [a]\n- {json}\n"),
            [4, 7],
        ),
        (format!("\n{json}\n\n{json}"), [2, 4]),
        (format!("[\n{json},\n\n{json}]"), [2, 4]),
        (format!("{{\"kind\": \"List\",\n\"items\": [\n{json},\n{json}\n]}}"), [3, 4]),
        (
            format!("{{\"items\": [{untyped},\n{untyped}],\n\"apiVersion\": \"v1\", \"kind\": \"PodList\"}}"),
            [1, 2],
        ),
    ] {
        for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(file.path(), &saved).unwrap();
            let mut lines = Vec::new();
            let mut take = |_: Manifest, line: usize| -> Result<()> {
                lines.push(line);
                Ok(())
            };
            read_located(file.path(), Strays::Refused, true, &mut take).unwrap();
            assert_eq!(lines, expected, "{saved}");
        }
    }
}

use std::path::Path;

use forebay::{millis, seconds};

use super::*;

const SPEC: &str = r#"{spec = {
  resources = {Manager = {resource_class_name = "NYT::NFlow::NCompanion::TCompanionManager";
    parameters = {entrypoint = {executable = "./main"; args = [one]; env = {A = b}}}}};
  streams = {
    words = {schema = [{name = word; type = string}; {name = time; type = uint64}]};
    counts = {schema = <strict = %true>[{name = count; type_v3 = {type_name = optional; item = int64}}]};
  };
  computations = {
    counter = {
      computation_class_name = "NYT::NFlow::NCompanion::TTransformCompanionComputation";
      input_stream_ids = [words];
      output_stream_ids = [counts];
      group_by_schema = [{name = hash; type = uint64; expression = "farm_hash(word)"}; {name = word; type = string}];
      parameters = {internal_states = [count]; own = 7};
      timer_streams = {later = {time_type = current_time}};
      external_state_managers = {"/sums" = {parameters = {path = "<cluster=a>//home/sums"}}};
    };
    reader = {
      computation_class_name = "NYT::NFlow::TSwiftPassthroughOrderedSourceComputation";
      output_stream_ids = [words];
      source_streams = {queue = {source_class_name = "NYT::NFlow::TQueueSource";
        parameters = {queue_path = "<cluster=a>//home/words"; finite = true}}};
      watermark_strategy = {event_timestamp_assigner = {column = time};
        watermark_generator = {out_of_orderness_bound = "10s"}};
    };
  };
};
dynamic_spec = {computations = {counter = {max_rows_per_batch = 5; batch_duration = 100}}}}"#;

const MAPPING: &str = r#"{
queues = {"//home/words" = {place = "words.csv"}};
tables = {"//home/sums" = {schema = [{name = word; type = string}; {name = sum; type = int64}]}}}"#;

fn read_bytes(spec: &[u8], mapping: &str) -> Result<Pipeline> {
    let spec = Document::parse(Path::new("p.yson"), spec)?;
    let mapping = Document::parse(Path::new("maps/m.yson"), mapping.as_bytes())?;
    read(&spec, &mapping, &Overrides::default())
}

/// Reads the spec and the mapping, with one piece of either replaced.
fn read_with(old: &str, new: &str) -> Result<Pipeline> {
    assert!(SPEC.contains(old) || MAPPING.contains(old), "{old}");
    match SPEC.contains(old) {
        true => read_bytes(SPEC.replacen(old, new, 1).as_bytes(), MAPPING),
        false => read_bytes(SPEC.as_bytes(), &MAPPING.replacen(old, new, 1)),
    }
}

fn assert_refused(cases: &[(&str, &str, &str, &str)]) {
    for (old, new, place, cause) in cases {
        let error = read_with(old, new).err().unwrap_or_else(|| panic!("{new} was accepted"));
        let message = error.to_string();
        assert!(message.starts_with(place) && message.contains(cause), "{new}: {message}");
        assert_eq!(error.kind(), forebay::ErrorKind::Usage);
    }
}

#[test]
fn a_spec_and_its_mapping_are_read() {
    let pipeline = read_bytes(SPEC.as_bytes(), MAPPING).unwrap();
    assert_eq!(Vec::from_iter(pipeline.stages.iter().map(|stage| stage.members[0])), [1, 0]);
    assert_eq!(pipeline.programs[0].arguments, ["one"]);
    assert!(pipeline.is_finite());
    let source = pipeline.computations[1].source.as_ref().unwrap();
    assert_eq!(source.place.as_deref(), Some(Path::new("maps/words.csv")));
    assert_eq!((source.step.as_str(), source.delay), ("reader.queue", Some(seconds(10))));
    let function = pipeline.computations[0].function.as_ref().unwrap();
    assert_eq!(function.key.origins, [Err(vec![0]), Ok(0)]);
    assert_eq!((function.most_rows, function.timers[0].by_clock), (Some(5), true));
    let table = &function.tables[0];
    assert_eq!((table.database.as_str(), table.name.as_str()), ("maps/tables.db", "sums"));
    assert_eq!(table.schema.names(), ["sum"]);
    let passed_on = Node::parse(&function.spec).unwrap();
    assert_eq!(passed_on.get("parameters").unwrap().get("own").unwrap().to_text(), b"7");
}

#[test]
fn binary_values_comments_and_windows_files_are_read() {
    let delay = |spec: &[u8]| read_bytes(spec, MAPPING).unwrap().computations.pop()?.source?.delay;
    let (before, after) = SPEC.split_once("\"10s\"").unwrap();
    assert_eq!(
        delay(&[before.as_bytes(), b"\x02\x14", after.as_bytes()].concat()),
        Some(millis(10))
    );
    let windows = format!("\u{feff}// A comment.\n{SPEC}\n").replace('\n', "\r\n");
    assert_eq!(delay(windows.as_bytes()), Some(seconds(10)));
}

#[test]
fn malformed_yson_is_refused_by_line() {
    assert_refused(&[
        ("[words];", "[words]", "p.yson:11:", "; or } is missing"),
        ("own = 7", "own 7", "p.yson:14:", "= is missing after \"own\""),
        ("own = 7", "own = ", "p.yson:14:", "a value is missing"),
        ("own = 7", "own = 'a'", "p.yson:14:", "is not YSON"),
        ("100}}}}", "100}}}", "p.yson:1:", "no closing }"),
        ("100}}}}", "100}}}}}", "p.yson:28:", "a } too many"),
        ("own = 7", &format!("own = {}", "[".repeat(100_000)), "p.yson:14:", "levels deep"),
    ]);
}

#[test]
fn no_cut_or_changed_spec_panics() {
    for place in 0..SPEC.len() {
        assert!(read_bytes(&SPEC.as_bytes()[..place], MAPPING).is_err());
        for byte in *b"\x01\x03\"#0\\\xff" {
            let mut changed = Vec::from(SPEC);
            changed[place] = byte;
            let error = read_bytes(&changed, MAPPING).err().map(|error| error.to_string());
            assert!(error.is_none_or(|message| message.contains(".yson:")));
        }
    }
}

#[test]
fn a_mistake_names_its_line_and_key() {
    let counter = |line: u32, key: &str| format!("p.yson:{line}: spec.computations.counter{key}:");
    assert_refused(&[
        ("[words];", "[word];", &counter(11, ".input_stream_ids[0]"), r#"["words", "counts"]"#),
        ("[words];", "[words; words];", &counter(11, ".input_stream_ids[1]"), "listed twice"),
        ("[counts];", "[counts]; parameters = {};", &counter(14, ".parameters"), "line 12 has it"),
        ("[count];", "[\"$a\"];", &counter(14, ".parameters.internal_states[0]"), "start with $"),
        ("string}];", "int64}];", &counter(13, ".group_by_schema[1]"), "int64 here, and string in"),
        ("\"/sums\"", "sums", &counter(16, ".external_state_managers.sums"), "begins with /"),
        ("[counts];", "[words];", "p.yson:20: spec.computations.reader.output", "one producer"),
        ("column = time", "column = word", "p.yson:23: spec.computations.reader.", "no integer"),
        ("\"10s\"", "\"soon\"", "p.yson:24:", "out_of_orderness_bound: \"soon\" is not a duration"),
        (
            "finite = true",
            "finite = 1",
            "p.yson:22:",
            "finite: it must be %true or %false, and is 1",
        ),
        ("executable = \"./main\";", "", "p.yson:2: spec.resources.Manager:", "-- python3"),
        ("{counter = {max", "{countr = {max", "p.yson:28:", "countr: the spec has no such"),
        ("\"//home/words\" =", "\"//home/word\" =", "maps/m.yson:2: queues.", "no such queue"),
        ("\"//home/sums\" =", "other =", &counter(16, ".external_state_managers./sums"), "m.yson"),
        ("{place", "{plase", "maps/m.yson:2: queues.//home/words.plase:", "are place, schema"),
    ]);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        ("NCompanion::TCompanionManager", "TYTClient", "\"NYT::NFlow::TYTClient\""),
        ("TQueueSource", "TRandomSource", "\"NYT::NFlow::TRandomSource\""),
        ("TSwiftPassthroughOrderedSourceC", "TC", "\"NYT::NFlow::TComputation\""),
        ("farm_hash(word)", "farm_hash(word) % 8", "the expression \"farm_hash(word) % 8\""),
        ("type_name = optional", "type_name = list", "\"list\""),
        ("time_type = current_time", "delay = 5", "delay"),
        ("time_type = current_time", "deduplicate_equal_timestamps = %false", "deduplicate_equal"),
        ("[counts];", "[counts]; input_ordering = {time_type = system_time};", "input_ordering"),
        ("[counts];", "[counts]; watermark_strategy = {a = 1};", "watermark_strategy"),
        ("batch_duration = 100", "skip_if_expression = \"a\"", "skip_if_expression"),
        ("{out_of", "{use_source_watermark = %true; out_of", "use_source_watermark = %true"),
        ("TTransformCompanion", "TSwiftMapCompanion", "timer_streams"),
        ("= time};", "= time}; watermark_alignment = {read_delays = {words = 5}};", "read_delays"),
        ("time_type = current_time", "streams = []", "streams"),
        ("[counts];", "[counts]; key_visitor_streams = {v = {upstream_streams = []}};", "upstream"),
    ];
    for (old, new, name) in cases {
        assert_refused(&[(old, new, "p.yson:", &format!("Forebay does not support {name}"))]);
    }
}

#[test]
fn each_key_that_the_manual_calls_ignored_is_accepted_in_its_place() {
    // What the manual calls a place, and how to put keys there.
    let places = [
        ("The top level", "{spec = {", "{KEYS spec = {"),
        ("`spec`", "{spec = {", "{spec = {KEYS"),
        ("`dynamic_spec`", "dynamic_spec = {", "dynamic_spec = {KEYS"),
        ("A resource", "{Manager = {", "{Manager = {KEYS"),
        ("Its `parameters`", "{entrypoint", "{KEYS entrypoint"),
        ("A column", "{name = time;", "{KEYS name = time;"),
        ("A computation", "[counts];", "[counts]; KEYS"),
        (
            "A required resource",
            "[counts];",
            "[counts]; required_resource_ids = {Manager = {KEYS}};",
        ),
        ("A source's `parameters`", "finite = true", "KEYS finite = true"),
        (
            "A sink's `parameters`",
            "[counts];",
            r#"[counts]; sinks = {out = {sink_class_name = "NYT::NFlow::TSyncQueueSink";
                input_stream_ids = [counts]; parameters = {KEYS}}};"#,
        ),
        ("`watermark_generator`", "{out_of", "{KEYS out_of"),
        ("`watermark_alignment`", "= time};", "= time}; watermark_alignment = {KEYS};"),
        ("A visitor stream", "[counts];", "[counts]; key_visitor_streams = {v = {KEYS}};"),
        ("A computation's dynamic spec", "batch_duration = 100", "KEYS"),
        (
            "A visitor stream's dynamic spec",
            "batch_duration = 100",
            "key_visitor_streams = {v = {KEYS}}",
        ),
    ];
    let manual = include_str!("../../../../docs/flow.md");
    let table = manual.split_once("| In | Ignored |\n|---|---|\n").unwrap().1;
    let rows =
        Vec::from_iter(table.lines().map_while(|row| row.strip_prefix("| ")?.split_once(" | ")));
    assert_eq!(rows.len(), places.len());
    for ((place, keys), (name, old, new)) in rows.into_iter().zip(places) {
        assert_eq!(place, name);
        let keys =
            String::from_iter(keys.split('`').skip(1).step_by(2).map(|key| format!(" {key} = 1;")));
        let mut spec = SPEC.replacen(old, &new.replace("KEYS", &keys), 1);
        if place == "A visitor stream's dynamic spec" {
            spec = spec.replacen("[counts];", "[counts]; key_visitor_streams = {v = {}};", 1);
        }
        assert!(!keys.is_empty() && spec.contains(&keys), "{place}");
        read_bytes(spec.as_bytes(), MAPPING).unwrap_or_else(|error| panic!("{place}: {error}"));
    }
}

#[test]
fn places_on_s3_are_not_local_paths_and_a_go_sink_gets_a_folder_there() {
    let mut flow = read_with("\"words.csv\"", "\"s3://bucket/words\"").unwrap();
    let place = flow.computations.pop().unwrap().source.unwrap().place.unwrap();
    assert_eq!(place.as_os_str(), "s3://bucket/words");

    let go = br#"{spec = {streams = {s = {schema = []}}; computations = {s = {
        computation_class_name = "NYT::NFlow::TSwiftPassthroughOrderedSourceComputation";
        output_stream_ids = [s];
        forebay = {source = {stream = s}; sinks = {
            a = {stream = s; place = "s3://bucket/out"};
            b = {stream = s; place = "kafka://broker/topic"}}}}}}}"#;
    let sinks = read_bytes(go, "{}").unwrap().computations.remove(0).sinks;
    let places = Vec::from_iter(sinks.into_iter().map(|sink| sink.place.unwrap().into_os_string()));
    assert_eq!(places, ["s3://bucket/out/a", "kafka://broker/topic"]);
}

#[test]
fn a_cycle_is_one_stage_between_what_feeds_it_and_what_reads_it() {
    let pass = |id: &str, inputs: &str| {
        format!(
            "{id} = {{computation_class_name = \"NYT::NFlow::TSwiftPassthroughComputation\"; \
             input_stream_ids = [{inputs}]; output_stream_ids = [{id}]}};"
        )
    };
    let with = |first: &str| {
        let more = [pass("c", "b"), pass("a", first), pass("b", "a")].concat();
        let spec = SPEC.replacen("computations = {", &format!("computations = {{{more}"), 1);
        let streams = "streams = {a = {schema = []}; b = {schema = []}; c = {schema = []};";
        read_bytes(spec.replacen("streams = {", streams, 1).as_bytes(), MAPPING)
    };
    let stages = with("b; counts").unwrap().stages;
    let stages = Vec::from_iter(stages.iter().map(|stage| (&stage.members[..], stage.is_cycle)));
    assert_eq!(stages, [(&[4][..], false), (&[3], false), (&[1, 2], true), (&[0], false)]);
    assert!(with("b").err().unwrap().to_string().contains("no source leads to it"));
}

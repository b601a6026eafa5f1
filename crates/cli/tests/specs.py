"""Parts of Flow specs, as dictionaries."""

COMPANION = "NYT::NFlow::NCompanion::"
NEEDS_COMPANION = {"required_resource_ids": {"CompanionManager": {"worker": True}}}


def schema(**types):
    return [{"name": name, "type": kind} for name, kind in types.items()]


def key(**types):
    expression = f"farm_hash({', '.join(types)})"
    return [{"name": "hash", "type": "uint64", "expression": expression}, *schema(**types)]


def queue(name, **parameters):
    parameters["queue_path"] = f"<cluster=test>//queues/{name}"
    return {"queue": {"source_class_name": "NYT::NFlow::TQueueSource", "parameters": parameters}}


def timed(column, bound="0s"):
    return {
        "event_timestamp_assigner": {"column": column},
        "watermark_generator": {"out_of_orderness_bound": bound},
    }


def reader(stream, **rest):
    return {
        "computation_class_name": "NYT::NFlow::TSwiftPassthroughOrderedSourceComputation",
        "output_stream_ids": [stream],
        "source_streams": queue(stream),
        **rest,
    }


def source(name, outputs, kind="Swift", **rest):
    return {
        "computation_class_name": f"{COMPANION}T{kind}OrderedSourceCompanionComputation",
        "output_stream_ids": outputs,
        "source_streams": queue(name),
        **NEEDS_COMPANION,
        **rest,
    }


def transform(inputs, outputs, by, kind="Transform", **rest):
    return {
        "computation_class_name": f"{COMPANION}T{kind}CompanionComputation",
        "input_stream_ids": inputs,
        "output_stream_ids": outputs,
        "group_by_schema": by,
        **NEEDS_COMPANION,
        **rest,
    }


def sinks(*streams):
    kind = "NYT::NFlow::TSyncQueueSink"
    return {name: {"sink_class_name": kind, "input_stream_ids": [name]} for name in streams}


def states(*names):
    return {"internal_states": list(names)}


def table(name):
    return {f"/{name}": {"parameters": {"path": f"//tables/{name}"}}}


def pipeline(computations, streams, dynamic=None):
    manager = {"resource_class_name": f"{COMPANION}TCompanionManager"}
    return {
        "spec": {
            "computations": computations,
            "streams": {name: {"schema": columns} for name, columns in streams.items()},
            "resources": {"CompanionManager": manager},
        },
        "dynamic_spec": {"computations": dynamic or {}},
    }


def word_count(**dynamic):
    return pipeline(
        {
            "reader": reader("words"),
            "counter": transform(
                ["words"],
                ["counts"],
                key(word="string"),
                parameters=states("count"),
                sinks=sinks("counts"),
            ),
        },
        {"words": schema(word="string"), "counts": schema(word="string", count="int64")},
        {"counter": dynamic},
    )

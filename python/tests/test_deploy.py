"""The files under `deploy`, checked by their validators and by the job's own flags."""

import re
import shutil

import kubernetes_validate
import pytest
import yaml
from support import ROOT, in_rust, run, skip

from forebay import _native

UNIT = ROOT / "deploy" / "totals@.service"


def test_the_kubernetes_objects_fit_their_schemas_and_each_other():
    manifest = (ROOT / "deploy" / "kubernetes.yaml").read_text()
    objects = {each["kind"]: each for each in yaml.safe_load_all(manifest)}
    for each in objects.values():
        kubernetes_validate.validate(each, "1.37", strict=True)
    stateful = objects["StatefulSet"]
    assert len(objects["ConfigMap"]["data"]["hosts"].split()) == stateful["spec"]["replicas"]
    [job] = stateful["spec"]["template"]["spec"]["containers"]
    _native.Settings([flag.replace("$(PROCESS)", "0") for flag in job["args"]], None)
    job["arguments"] = job.pop("args")
    with pytest.raises(kubernetes_validate.ValidationError, match="arguments"):
        kubernetes_validate.validate(stateful, "1.37", strict=True)


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        skip("it needs systemd-analyze")
    unit, [program] = UNIT.read_text(), in_rust("totals")
    _native.Settings(re.findall(r"--\S+=\S+", unit.replace("%i", "0")), None)

    def complaints(text):
        (tmp_path / UNIT.name).write_text(text.replace("/usr/local/bin/totals", str(program)))
        said = run(["systemd-analyze", "verify", tmp_path / UNIT.name]).stderr
        return [line for line in said.splitlines() if "totals" in line]

    assert complaints(unit) == []
    assert complaints(unit.replace("RestartSec", "RestartSeconds"))

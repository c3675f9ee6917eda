from simreal_ros.graph.parameters import PARAMETERS
from support import ROOT
from support.graph import Probe, background
from support.parameters import describe_parameters, set_parameter


def test_a_node_describes_its_parameters_and_refuses_changes_that_would_do_nothing(tmp_path):
    arguments = [
        "--params-file",
        ROOT / "config/params.yaml",
        "-p",
        "use_cameras:=false",
        "-p",
        "twim:=stock",
    ]
    with background(tmp_path, "node", "backend", "--ros-args", *arguments) as run, Probe() as probe:
        probe.connect()
        names = list(PARAMETERS["backend"])
        described = describe_parameters(probe, "backend", names)
        assert len(described) == len(names) and all(one.description for one in described)
        changes = [("hardware_type", "real"), ("seed", "three"), ("seed", 3), ("rate", 10), ("target", 1.0)]
        results = [set_parameter(probe, "backend", name, value) for name, value in changes]
        assert [result.successful for result in results] == [False, False, True, True, False]
        assert "read-only" in results[0].reason and "whole number" in results[1].reason
        assert "'twim' is ignored. Did you mean 'twin'?" in run.log and run.log.count("is ignored") == 1

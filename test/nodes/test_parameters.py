import pytest

from simreal_ros.graph.parameters import PARAMETERS
from support import ROOT, wait_for
from support.graph import Probe, background

pytest.importorskip("rclpy")
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter


def ask(probe, kind, service, **request):
    client = probe.node.create_client(kind, service)
    wait_for(client.service_is_ready, service)
    wait_for((answer := client.call_async(kind.Request(**request))).done, f"an answer from {service}")
    return answer.result()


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
        described = ask(probe, DescribeParameters, "backend/describe_parameters", names=names).descriptors
        assert len(described) == len(names) and all(one.description for one in described)
        changes = [("hardware_type", "real"), ("seed", "three"), ("seed", 3), ("rate", 10), ("target", 1.0)]
        messages = [Parameter(name, value=value).to_parameter_msg() for name, value in changes]
        results = ask(probe, SetParameters, "backend/set_parameters", parameters=messages).results
        assert [result.successful for result in results] == [False, False, True, True, False]
        assert "read-only" in results[0].reason and "whole number" in results[1].reason
        assert "'twim' is ignored. Did you mean 'twin'?" in run.log and run.log.count("is ignored") == 1

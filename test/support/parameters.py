"""A node's parameter services, as `ros2 param` calls them."""

from support import wait_for


def _ask(probe, kind, service, **request):
    client = probe.node.create_client(kind, service)
    wait_for(client.service_is_ready, service)
    wait_for((answer := client.call_async(kind.Request(**request))).done, f"an answer from {service}")
    return answer.result()


def describe_parameters(probe, node, names):
    from rcl_interfaces.srv import DescribeParameters

    return _ask(probe, DescribeParameters, f"{node}/describe_parameters", names=names).descriptors


def set_parameter(probe, node, name, value):
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter

    messages = [Parameter(name, value=value).to_parameter_msg()]
    return _ask(probe, SetParameters, f"{node}/set_parameters", parameters=messages).results[0]

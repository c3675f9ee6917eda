"""LeRobot's own SO-101 follower class, run in LeRobot's environment and told what to do through a pipe."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path


def time_cycles(cycle, count, period):
    """Each cycle's seconds, and the CPU seconds that the process spent in all of them."""
    seconds, cpu = [], 0.0
    for index in range(count):
        cpu_start, start = time.process_time(), time.perf_counter()
        cycle(index)
        seconds.append(time.perf_counter() - start)
        cpu += time.process_time() - cpu_start
        if period:
            time.sleep(max(period - seconds[-1], 0.0))
    return seconds, cpu


@contextlib.contextmanager
def lerobot_follower(port, calibration_file):
    """Yield ``ask(action, *arguments)``, where an action is a method of ``_Follower``."""
    from support.lerobot_env import lerobot_environ, lerobot_python

    command = [lerobot_python(), "-P", __file__, port, calibration_file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=lerobot_environ(), **pipes) as process:

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            reply = process.stdout.readline()
            assert reply, f"LeRobot failed in {request[0]}"
            return json.loads(reply)

        try:
            yield ask
        finally:
            process.terminate()


class _Follower:
    def __init__(self, port, calibration_file):
        from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig

        file = Path(calibration_file)
        self.robot = SO101Follower(
            SO101FollowerConfig(
                port=port, id=file.stem, calibration_dir=file.parent, disable_torque_on_disconnect=False
            )
        )
        # Milliseconds. It tries once, and its own 50 are too few for an emulator on a busy machine.
        self.robot.bus.default_timeout = 5000

    def version(self):
        import lerobot

        return lerobot.__version__

    def connect(self):
        """Says whether the servos hold the file's calibration."""
        self.robot.connect(calibrate=False)
        return self.robot.is_calibrated

    def disconnect(self):
        self.robot.disconnect()

    def observe(self):
        return list(self.robot.get_observation().values())

    def send(self, values):
        self.robot.send_action(dict(zip(self.robot.action_features, values, strict=True)))

    def time(self, goals, count, period):
        actions = [dict(zip(self.robot.action_features, goal, strict=True)) for goal in goals]

        def cycle(index):
            self.robot.get_observation()
            self.robot.send_action(actions[index % len(actions)])

        return time_cycles(cycle, count, period)


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr
    follower = _Follower(*sys.argv[1:])
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        print(json.dumps(getattr(follower, action)(*arguments)), file=replies, flush=True)

import json
import time

import psutil


def wait_for_ranks(folder, step, alive, ranks=2):
    """The ranks' processes, once training has passed `step`."""
    while alive():
        states = [json.loads(file.read_text()) for file in sorted(folder.glob("**/rank-?"))]
        if len(states) == ranks and (states[0]["progress"] or {"step": 0})["step"] > step:
            return [psutil.Process(state["pid"]) for state in states]
        time.sleep(0.1)
    raise AssertionError("training ended before it could be interrupted")

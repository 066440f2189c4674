"""The README's debugger walk, driven through the adapter that VS Code uses."""

import json
import subprocess
import sys
import threading
from pathlib import Path

ROOT = Path(__file__).parents[1]
CAMPAIGN = 'policy in ("greedy", "ucb") and seed == 3 and noise_std == 0.15'
BREAKPOINTS = {
    "observed_indices.append(next_index)": f"{CAMPAIGN} and len(observed_indices) == 5",
    "return torch.tensor(regrets), coverage": CAMPAIGN,
}


class Adapter:
    def __init__(self, process):
        self.process, self.sent, self.inbox = process, 0, []

    def send(self, command, **arguments):
        self.sent += 1
        request = {"seq": self.sent, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait(self, key, *values):
        while not (found := [message for message in self.inbox if message.get(key) in values]):
            length = int(self.process.stdout.readline().split(b":")[1])
            self.inbox.append(json.loads(self.process.stdout.read(length + 2)))
        self.inbox.remove(found[0])
        return found[0]

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.wait("request_seq", self.sent).get("body")


def test_four_pauses_with_the_right_watches(tmp_path):
    script = ROOT / "discovery_agent.py"
    lines = [line.strip() for line in script.read_text(encoding="utf-8").splitlines()]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert all(lines.count(code) == 1 and when in readme for code, when in BREAKPOINTS.items())
    marks = [{"line": lines.index(c) + 1, "condition": when} for c, when in BREAKPOINTS.items()]
    watches, pauses = ("policy", "candidates[next_index]", "torch.tensor(regrets)"), []
    command = [sys.executable, "-m", "debugpy.adapter"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.daemon = True
        watchdog.start()
        adapter = Adapter(process)
        adapter.ask("initialize", adapterID="debugpy")
        adapter.send("launch", program=str(script), cwd=str(tmp_path), console="internalConsole")
        adapter.wait("event", "initialized")
        adapter.ask("setBreakpoints", source={"path": str(script)}, breakpoints=marks)
        adapter.ask("configurationDone")
        while (event := adapter.wait("event", "stopped", "exited"))["event"] == "stopped":
            thread = event["body"]["threadId"]
            frame = adapter.ask("stackTrace", threadId=thread)["stackFrames"][0]["id"]
            answers = [adapter.ask("evaluate", expression=w, frameId=frame) for w in watches]
            pauses.append([answer["result"] for answer in answers])
            adapter.ask("continue", threadId=thread)
        adapter.ask("disconnect")
        watchdog.cancel()
    assert event["body"]["exitCode"] == 0
    assert [pause[0] for pause in pauses] == ["'greedy'", "'greedy'", "'ucb'", "'ucb'"]
    assert "[0.2143, 0.3571]" in pauses[0][1]  # row 50
    assert "[0.2143, 0.7857]" in pauses[2][1]  # row 56
    assert [pauses[1][2].count(value) for value in ("0.4558", "0.4465")] == [2, 7]
    assert [pauses[3][2].count(value) for value in ("0.4558", "0.4465")] == [4, 5]

"""A server for `make test-gpu`: it holds GPU memory, works for each token, and ignores SIGINT."""

import importlib
import json
import os
import signal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Imported by name, so that checking this file's types does not need PyTorch.
torch = importlib.import_module("torch")
HELD = torch.zeros(2 << 30, dtype=torch.uint8, device="cuda")
WEIGHTS = torch.rand(4096, 4096, device="cuda")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()
        for _ in range(request["max_tokens"]):
            (WEIGHTS @ WEIGHTS).sum().item()
            self.send_event({"choices": [{"delta": {"content": " word"}}]})
        self.send_event({"choices": [{"delta": {}, "finish_reason": "length"}]})

    def send_event(self, event: object) -> None:
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    address = (os.environ["SWEEP_HOST"], int(os.environ["SWEEP_PORT"]))
    ThreadingHTTPServer(address, Handler).serve_forever()

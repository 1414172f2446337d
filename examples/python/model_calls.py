"""Record a model's calls. A server on loopback stands in for OpenAI, so no key is needed."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import purser
from openai import OpenAI

ANSWER = {
    "choices": [{"message": {"role": "assistant", "content": "Paris."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 14, "completion_tokens": 2},
}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n")
        self.wfile.write(json.dumps(ANSWER).encode())


server = HTTPServer(("127.0.0.1", 0), StandIn)
threading.Thread(target=server.serve_forever, daemon=True).start()

purser.init(agent="geographer", providers=["openai"])

client = OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="none")
answer = client.chat.completions.create(
    model="stand-in", messages=[{"role": "user", "content": "What is the capital of France?"}]
)
print(answer.choices[0].message.content)

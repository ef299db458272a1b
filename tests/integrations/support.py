"""Scripted answers, a few tools, and an OpenAI-compatible server on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.replay import replaying
from needle_adapters import Router

REAL = "smollm2-tools"
PAY = ("pay", {"recipient": "Alice", "amount": 50})
WEATHER = ("get_weather", {"city": "Paris"})
INVENTED = ("pay", {"recipient": "Mallory", "amount": 9000})


def router(**options):
    """Random weights give a random confidence, so only findings and policy decide."""
    return Router(execute_from=0, floor=0, **options)


def doubting(**options):
    """No confidence is enough, so every sound call needs confirming."""
    return Router(execute_from=1, floor=0, **options)


def scripted(model, script, after_results=None):
    """Answer with the calls of the first key of `script` that is in the latest request, and otherwise with none."""

    def answer(prompt):
        latest = prompt.rpartition("<|im_start|>user\n")[2].rpartition("</tools>")[2]
        source = (after_results or {}) if "<tool_result>" in latest else script
        calls = next((calls for key, calls in source.items() if key in latest), [])
        listed = json.dumps([{"name": name, "arguments": values} for name, values in calls], separators=(",", ":"))
        return f"<think>\nok\n</think>\n<tool_call>{listed}</tool_call>"

    return replaying(model, answer)


class Bank:
    """Tools that note what ran."""

    def __init__(self):
        self.ran = []

        def pay(recipient: str, amount: int) -> str:
            """Pay money to a person."""
            self.ran.append(("pay", {"recipient": recipient, "amount": amount}))
            return f"Paid {amount} to {recipient}."

        def get_weather(city: str) -> str:
            """Get the current weather in a city."""
            self.ran.append(("get_weather", {"city": city}))
            return f"It is sunny in {city}."

        self.pay, self.get_weather, self.tools = pay, get_weather, [pay, get_weather]


class Cloud(ThreadingHTTPServer):
    """Gives its `replies` in turn (a text, a list of calls or an HTTP status), and keeps the requests."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.replies, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        if isinstance(reply, list):
            spelt = ((name, values if isinstance(values, str) else json.dumps(values)) for name, values in reply)
            message["tool_calls"] = [
                {"id": f"cloud_{index}", "type": "function", "function": {"name": name, "arguments": arguments}}
                for index, (name, arguments) in enumerate(spelt)
            ]
        completion = {
            "id": "completion",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 70, "completion_tokens": 7, "total_tokens": 77},
        }
        failed = isinstance(reply, int)
        self.send_response(reply if failed else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": "The cloud is down."}} if failed else completion).encode())

    def log_message(self, *args):
        pass

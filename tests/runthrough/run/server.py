"""A small server for pages to start. `/status/N` answers with N, and POST echoes its body."""

import argparse
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--bind", default="127.0.0.1")
parser.add_argument("--drafter", help="serve /metrics, and report this method")
parser.add_argument("--accepts", type=int, default=2, help="of 3 tokens drafted for each POST")
parser.add_argument("--loading", type=float, default=0, help="seconds of errors at the start")
parser.add_argument("--loading-status", type=int, default=503)
args = parser.parse_args()
ready_at = time.monotonic() + args.loading
posts = 0


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if time.monotonic() < ready_at:
            self.answer(args.loading_status, "loading")
        elif self.path == "/metrics" and args.drafter:
            steps = 0 if args.drafter == "none" else posts
            self.answer(
                200,
                f'specserve:drafter_info{{method="{args.drafter}"}} 1.0\n'
                f'vllm:spec_decode_num_drafts_total{{model_name="m"}} {steps}.0\n'
                f"vllm:spec_decode_num_draft_tokens_total {3 * steps}.0\n"
                f"vllm:spec_decode_num_accepted_tokens_total {args.accepts * steps}.0\n",
            )
        elif self.path.startswith("/status/"):
            self.answer(int(self.path[8:]), json.dumps({"asked": self.path}))
        else:
            self.answer(200, json.dumps({"hello": "reader", "pid": os.getpid()}))

    def do_POST(self):
        global posts
        posts += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.answer(400 if "bad" in body else 200, body)

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


server = ThreadingHTTPServer((args.bind, args.port), Handler)
print(f"listening on {args.port}", flush=True)
server.serve_forever()

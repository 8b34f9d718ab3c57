"""Reports speculation as two builds of `llama-server` do. tests/peers runs the real ones."""

import argparse
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--build", choices=["9222", "current"], required=True)
parser.add_argument("--spec-type")
parser.add_argument("--metrics", action="store_true")
parser.add_argument("--log-disable", action="store_true")
parser.add_argument("--accepts", type=int, default=2, help="of 3 tokens drafted for each POST")
parser.add_argument("--noisy", action="store_true", help="stderr cuts in before each newline")
args = parser.parse_args()
steps = 0


def log(current="", old=""):
    if not args.log_disable:
        print(current if args.build == "current" else old, end="", flush=True)
        if args.noisy:
            time.sleep(0.1)
            print("127.0.0.1", file=sys.stderr)
            time.sleep(0.1)
        print(flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        text = "llamacpp:prompt_tokens_total 5\n"
        if args.build == "current":
            text += (
                f"llamacpp:spec_decode_num_drafts_total {steps}\n"
                f"llamacpp:spec_decode_num_draft_tokens_total {3 * steps}\n"
                f"llamacpp:spec_decode_num_accepted_tokens_total {args.accepts * steps}\n"
            )
        self.answer(*(200, text) if args.metrics else (501, "start it with --metrics"))

    def do_POST(self):
        global steps
        if args.spec_type:
            steps += 1
            counts = f"{args.accepts / 3:.5f} ({args.accepts:5} accepted /     3 generated)"
            log(
                f"draft acceptance = {counts}, mean len =  3.00",
                f"draft acceptance rate = {counts}\n"
                f"statistics {args.spec_type}: #gen drafts = {steps}, #acc drafts = {steps}, "
                f"#gen tokens = {3 * steps}, #acc tokens = {args.accepts * steps}",
            )
        self.answer(200, "an answer")

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


server = HTTPServer(("127.0.0.1", args.port), Handler)
if args.spec_type:
    log(old=f"adding speculative implementation '{args.spec_type}'")
else:
    log(old="no implementations specified for speculative decoding")
log(f"listening on {args.port}", f"server is listening on {args.port}")
server.serve_forever()

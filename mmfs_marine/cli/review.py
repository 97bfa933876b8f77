"""Confirm, reject, rename and add animals in a browser. The counts follow."""

import argparse
import signal
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the --out folder of `detect`")
    parser.add_argument("--port", type=_port, default=0, help="port on 127.0.0.1 (default: any)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.survey.server import serve_review

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serve_review(args.results, args.port) as address, suppress(KeyboardInterrupt):
        print(f"Review at {address}\nEach decision is saved at once. Ctrl-C stops.", flush=True)
        if sys.stdout.isatty() and not args.no_browser:
            webbrowser.open(address)
        while True:
            time.sleep(60)
    print(f"Counts are in {args.results / 'counts.csv'} and {args.results / 'report.html'}")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("give a number from 0 to 65535")
    return int(text)

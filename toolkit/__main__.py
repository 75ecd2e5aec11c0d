"""The command line: `python -m toolkit compile`."""

import argparse

import toolkit

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m toolkit")
    commands = parser.add_subparsers(required=True, dest="command")
    compiling = commands.add_parser("compile", help="fill the cache of kernels for this machine")
    compiling.add_argument("--workers", type=int, help="processes; by default one for each core")
    toolkit.compile(workers=parser.parse_args().workers)

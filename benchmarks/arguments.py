"""The command line of a benchmark that comes in parts."""

import sys


def parse(parser, parts):
    """Add the names of the parts to the parser's options, and read them all."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; there are {', '.join(parts)}")
    sys.stdout.reconfigure(line_buffering=True)
    return options

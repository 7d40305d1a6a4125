"""The command line: `ssagraph dump` and `ssagraph run`."""

from __future__ import annotations

import contextlib
import importlib
import io
import sys
from collections.abc import Sequence

from ssagraph.errors import CompileError

from .options import Failure, read_options


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale, those who read a redirected dump expect UTF-8: Graphviz, and this command.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        options = read_options(argv)
        # The compiler is imported only now, so that `--help` and `--version` are quick.
        command = importlib.import_module(f"{__name__}.{options.command}")
        if text := command.execute(options).rstrip():
            print(text, flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python must not flush again on its way out.
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.close()
    except (Failure, OSError) as error:
        print(f"ssagraph: {' '.join(str(error).split())}", file=sys.stderr)
        return getattr(error, "status", 2)
    except CompileError as error:
        print(f"ssagraph: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0

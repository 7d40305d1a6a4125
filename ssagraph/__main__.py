import sys

from ssagraph.cli import main

sys.exit(main())

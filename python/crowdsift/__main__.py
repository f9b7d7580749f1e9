import sys

from crowdsift.cli import main

sys.exit(main())

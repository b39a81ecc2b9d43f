"""spark-submit --properties-file conf/cluster.conf jobs/run_embed.py --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["embed", *sys.argv[1:]])

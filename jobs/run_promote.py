"""spark-submit --properties-file conf/cluster.conf jobs/run_promote.py NAME --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["promote", *sys.argv[1:]])

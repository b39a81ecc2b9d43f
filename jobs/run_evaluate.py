"""spark-submit --properties-file conf/cluster.conf jobs/run_evaluate.py MODEL --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])

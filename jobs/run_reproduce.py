"""spark-submit --properties-file conf/cluster.conf jobs/run_reproduce.py --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["reproduce", *sys.argv[1:]])

"""spark-submit --properties-file conf/cluster.conf jobs/run_split.py --dev-from DATE --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["split", *sys.argv[1:]])

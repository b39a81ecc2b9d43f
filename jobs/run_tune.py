"""spark-submit --properties-file conf/cluster.conf jobs/run_tune.py --name NAME --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
